"""`cdss erase`."""

from argparse import Namespace

from cdss_pipeline.account import account
from cdss_pipeline.cli.console import say, say_aside
from cdss_pipeline.engine import attempts
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.report import folder
from cdss_pipeline.standalone import history
from cdss_pipeline.warehouse.erasing import ERASED, erase_rows, is_distinctive, mention_of, stored_patients
from cdss_pipeline.warehouse.erasures import Erasures, Receipt
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.weeks import now


def main(options: Namespace) -> None:
    home, patient = Home(options.home), options.patient
    verify(home)
    if receipt := Erasures.of(home).receipt_for(patient):
        say(f"That patient was already erased, on {receipt.erased_at:%Y-%m-%d}.", *_out_of_reach(home))
        return
    if not _is_known(home, patient):
        raise CdssError(f"{home.path} has no patient {patient!r}, so nothing was erased. Check the id and --home.")
    if not options.yes:
        _confirm(home, patient)
    with home.turn(say):
        attempts.forget_patient(home, patient)
        erasures = Erasures.of(home)
        erasures.receipts.append(
            Receipt(erased_at=now(), erased_by=account(), reason=options.reason, hash=erasures.hash(patient))
        )
        for receipt in erasures.receipts:
            receipt.reason = mention_of(patient).sub(ERASED, receipt.reason)
        erasures.save(home)
        _finish(home)
    say(
        f"The patient is erased from {home.path}, and later runs leave them out.",
        f"The receipt is in {home.erasures}, and does not hold their id.",
        *_out_of_reach(home),
    )


def finish_interrupted(home: Home) -> None:
    """Every command does this first."""
    if not all(receipt.finished for receipt in Erasures.of(home).receipts):
        with home.turn(say_aside):
            if _finish(home):
                say_aside("An erasure had been interrupted, and is now complete.")


def _finish(home: Home) -> bool:
    """Each step can be repeated. The rows go last, since only they can tell whose hash a receipt has."""
    erasures = Erasures.of(home)
    if not (unfinished := {receipt.hash for receipt in erasures.receipts if not receipt.finished}):
        return False
    patients = [patient for patient in stored_patients(home) if erasures.hash(patient) in unfinished]
    for patient in patients:
        attempts.forget_patient(home, patient)
        folder.forget_patient(home, patient)
    history.forget_patients(home)
    erase_rows(home, patients)
    for receipt in erasures.receipts:
        receipt.finished = True
    erasures.save(home)
    return True


def _is_known(home: Home, patient: str) -> bool:
    """A patient whom only a refused run has read has no row, but its reason may name them."""
    reasons = attempts.failed_weeks(home).values()
    return patient in stored_patients(home) or (
        is_distinctive(patient) and any(map(mention_of(patient).search, reasons))
    )


def _confirm(home: Home, patient: str) -> None:
    say(f"This removes every plan, revision, input row and page of patient {patient} from {home.path}, for good.")
    try:
        answer = input("Type yes to go on: ")
    except (EOFError, OSError):
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise CdssError("Nothing was erased. Answer yes, or give --yes.")


def _out_of_reach(home: Home) -> list[str]:
    return [
        "These are outside its reach, so erase the patient there yourself:",
        f"  the data folder, {home.last_data_folder or 'DATA'}",
        "  the RGS database, with any plans that were staged there",
        "  backups and other copies of the home, and the disk's own snapshots",
        "  exports, and pages that were written with --out or printed",
        "  a Dagster instance of your own, if it was set to log patients' ids",
    ]
