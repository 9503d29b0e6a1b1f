"""The chosen plans as FHIR R4 CarePlan resources."""

from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import WEEKDAYS

PROTOCOL_SYSTEM = "urn:cdss-pipeline:protocol"


def care_plans(patient_system: str) -> str:
    """A query for each plan's `week`, and its JSON as a `line`.

    The subject is an identifier, since a reference such as Patient/12 could name someone else on the receiving server.
    FHIR has no nulls and no empty lists, and a merge patch drops what is NULL.
    """
    notes = ", ".join(f"'{flag}': {literal(f'Flag {flag}: {when}.')}" for flag, when in FLAGS.items())
    return f"""
        WITH plans AS (
            SELECT week, patient_id, plan_id, flags, {{start: plan_start, "end": plan_end}} AS period
            FROM chosen_patient_weeks WHERE plan_id IS NOT NULL
        ), games AS (
            SELECT week, patient_id, list({{
                id: protocol_id, name: coalesce(protocol_name, 'Protocol ' || protocol_id), seconds: session_seconds,
                days: [{[name[:3].lower() for name in WEEKDAYS]}[day + 1] FOR day IN days]
            }} ORDER BY protocol_id) AS games
            FROM chosen_weekly_recommendations LEFT JOIN protocols USING (protocol_id) GROUP BY week, patient_id
        ), replaced AS (
            SELECT week, patient_id, arg_max(earlier.plan_id, earlier.revision) AS earlier_id
            FROM chosen JOIN plan_revisions earlier USING (week, patient_id)
            WHERE earlier.revision < chosen.revision AND earlier.plan_id <> chosen.plan_id GROUP BY week, patient_id
        )
        SELECT week, json_merge_patch('{{}}', to_json({{
            resourceType: 'CarePlan',
            id: plan_id,
            identifier: [{{system: 'urn:ietf:rfc:3986', value: 'urn:uuid:' || plan_id}}],
            replaces: CASE WHEN earlier_id IS NOT NULL THEN [{{reference: 'CarePlan/' || earlier_id}}] END,
            status: 'draft',
            intent: 'proposal',
            title: 'Weekly plan of therapy games',
            subject: {{type: 'Patient', identifier: {{system: {literal(patient_system)}, value: patient_id}}}},
            period: period,
            activity: [{{detail: {{
                kind: 'ServiceRequest',
                code: {{
                    coding: [{{system: '{PROTOCOL_SYSTEM}', code: game.id::VARCHAR, display: game.name}}],
                    text: game.name
                }},
                status: 'not-started',
                scheduledTiming: {{
                    repeat: {{boundsPeriod: period, dayOfWeek: game.days, duration: game.seconds, durationUnit: 's'}}
                }}
            }}}} FOR game IN games],
            note: nullif([{{text: MAP {{{notes}}}[flag]}} FOR flag IN flags], [])
        }}))::VARCHAR AS line
        FROM plans JOIN games USING (week, patient_id) LEFT JOIN replaced USING (week, patient_id)
        ORDER BY week, patient_id"""
