"""A week's plans as FHIR R4 CarePlan resources."""

import json
from datetime import date
from pathlib import Path
from typing import Any

from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.warehouse.results import Record, Results
from cdss_pipeline.weeks import WEEKDAYS

PATIENT_SYSTEM = "urn:cdss-pipeline:patient"
PROTOCOL_SYSTEM = "urn:cdss-pipeline:protocol"


def export_fhir(published: Results, week: date, out: Path) -> list[Path]:
    plans = published.records(
        f"""SELECT plan_id, patient_id, plan_start, plan_end, session_seconds, flags, activities
        FROM patient_weeks LEFT JOIN (
            SELECT patient_id, list({{id: protocol_id, name: protocol_name, days: days}} ORDER BY protocol_id)
                   AS activities
            FROM weekly_recommendations JOIN protocols USING (protocol_id) WHERE week = DATE '{week}'
            GROUP BY patient_id
        ) USING (patient_id) WHERE week = DATE '{week}' AND plan_id IS NOT NULL ORDER BY patient_id"""
    )
    path = out / "CarePlan.ndjson"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(_care_plan(plan), separators=(",", ":")) + "\n" for plan in plans)
    return [path]


def _care_plan(plan: Record) -> dict[str, Any]:
    period = {"start": str(plan["plan_start"]), "end": str(plan["plan_end"])}
    resource = {
        "resourceType": "CarePlan",
        "id": plan["plan_id"],
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{plan['plan_id']}"}],
        "status": "draft",
        "intent": "proposal",
        "title": "Weekly plan of therapy games",
        # A reference such as Patient/12 could name someone else on the receiving server.
        "subject": {"type": "Patient", "identifier": {"system": PATIENT_SYSTEM, "value": plan["patient_id"]}},
        "period": period,
        "activity": [_activity(protocol, period, plan["session_seconds"]) for protocol in plan["activities"] or ()],
        "note": [{"text": f"Flag {flag}: {FLAGS[flag]}."} for flag in plan["flags"]],
    }
    return {name: value for name, value in resource.items() if value}  # FHIR has no empty lists.


def _activity(protocol: Record, period: dict[str, str], seconds: int) -> dict[str, Any]:
    name = protocol["name"] or f"Protocol {protocol['id']}"
    days = [WEEKDAYS[day][:3].lower() for day in protocol["days"]]
    return {
        "detail": {
            "kind": "ServiceRequest",
            "code": {
                "coding": [{"system": PROTOCOL_SYSTEM, "code": str(protocol["id"]), "display": name}],
                "text": name,
            },
            "status": "not-started",
            "scheduledTiming": {
                "repeat": {"boundsPeriod": period, "dayOfWeek": days, "duration": seconds, "durationUnit": "s"}
            },
        }
    }
