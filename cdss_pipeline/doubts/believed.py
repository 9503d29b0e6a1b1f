"""The input that the home last believed.

That is the one last published, except for what was doubted then: a listed row that was missed is remembered in its
doubt, and a patient's history is still compared with the input in which it was last believed.
"""

from cdss_pipeline.engine.context import Context
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.changes import changes
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, PATIENTS, PROTOCOLS
from cdss_pipeline.warehouse.kept import kept_rows, latest_input
from cdss_pipeline.warehouse.kept_tables import KEPT
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import column, literal, scalar

# All that release 0.1.0 left of its input. A plan that ran to the end of its week suggests one more day's enrolment.
_WITH_NO_KEPT_INPUT = {
    EXCLUSIONS.name: "FROM published.exclusions",
    PROTOCOLS.name: "FROM published.protocols",
    PATIENTS.name: """SELECT patient_id, plan_end + (plan_end - plan_start = 6)::INTEGER AS end_date
        FROM published.patient_weeks WHERE week = (SELECT max(week) FROM published.patient_weeks)""",
}


class Believed:
    """Its queries give tables as they are declared, with `patient_id`."""

    def __init__(self, context: Context, home: Home) -> None:
        self._db, self._home, self._timezone = context.db, home, context.settings.timezone
        self.latest = latest_input(context.db, home)
        self.relied_on = (self.latest and self.latest.relied_on) or []
        self._db.execute(
            """CREATE OR REPLACE TEMP TABLE unresolved AS FROM published.open_doubts WHERE kind = 'past';
            CREATE OR REPLACE TEMP TABLE planned_patients AS FROM patient_keys SEMI JOIN patients USING (patient_key)"""
        )

    def listed(self, table: Table) -> str:
        """The rows of a small table, as a subquery."""
        parts = [f"SELECT {', '.join(f'NULL::{c.type} AS {c.name}' for c in table.columns)} WHERE false"]
        if self.latest:
            parts.append(kept_rows(self._db, self._home, table, self.latest.input_id))
        elif table.name in _WITH_NO_KEPT_INPUT:
            parts.append(_WITH_NO_KEPT_INPUT[table.name])
        if KEPT[table.name].has_patients:
            fields = ", ".join(f'"{c.name}": "{c.type}"' for c in table.columns if c.name != "patient_id")
            parts += [
                f"""SELECT patient_id, unnest(from_json(subject, '{{{fields}}}'))
                FROM unresolved WHERE input_table = '{table.name}'""",
                # A patient who gets plans again must bring back what they had.
                kept_rows(
                    self._db,
                    self._home,
                    table,
                    """SELECT patient_id, max(last_input) AS input_id
                    FROM published.kept_patients SEMI JOIN planned_patients USING (patient_id)
                    GROUP BY patient_id HAVING count(last_input) = count(*)""",
                ),
            ]
        return f"(SELECT DISTINCT {table.names} FROM ({' UNION ALL BY NAME '.join(f'({part})' for part in parts)}))"

    def input_ids(self, table: Table, patients: str) -> str:
        """A query that adds to `patients` the `input_id` in which their rows of a table were last believed."""
        latest = self.latest.input_id if self.latest else "NULL"
        return f"""SELECT patients.*, coalesce(still_believed, {latest}) AS input_id
            FROM {patients} patients LEFT JOIN (
                SELECT patient_id, min(believed_input_id) AS still_believed
                FROM unresolved WHERE input_table IN ('{table.name}', 'patients') GROUP BY ALL
            ) USING (patient_id)"""

    def find_differences(self, table: Table) -> bool:
        """Fills `differences` with the patients whose believed rows may not all be there, from a `first_day` on."""
        if not self.latest:
            return False
        self._db.execute(
            f"""CREATE OR REPLACE TEMP TABLE differences AS
            SELECT patient_id, patient_key, input_id, read_on, coalesce(first_day, DATE '0001-01-01') AS first_day
            FROM ({self.input_ids(table, "planned_patients")}) JOIN published.inputs USING (input_id)
            JOIN ({changes(self._db, self._home, self._ids, [table.name])}) USING (patient_id, input_id)
            WHERE NOT only_added"""
        )
        return bool(scalar(self._db, "SELECT count(*) FROM differences"))

    def rows(self, table: Table, patients: str, *, from_first_day: bool = False) -> str:
        """The rows of those among `differences` who are in `patients`, with the columns of `differences` too."""
        picks = f"FROM differences WHERE patient_id IN (SELECT patient_id FROM {patients})"
        since = scalar(self._db, f"SELECT min(first_day) {picks}") if from_first_day else None
        return f"""SELECT * FROM ({kept_rows(self._db, self._home, table, picks, since=since)})
            JOIN differences USING (patient_id, input_id)
            WHERE {f"{KEPT[table.name].day} >= first_day" if from_first_day else "true"}"""

    @property
    def had_another_timezone(self) -> bool:
        return bool(
            scalar(
                self._db,
                f"""SELECT count(*) FROM published.published_weeks
                WHERE input_id >= {min(self._ids)} AND (settings ->> 'timezone') <> {literal(self._timezone)}""",
            )
        )

    @property
    def _ids(self) -> list[int]:
        return column(
            self._db,
            """SELECT believed_input_id FROM unresolved WHERE believed_input_id IS NOT NULL
            UNION SELECT max(input_id) FROM published.inputs""",
        )
