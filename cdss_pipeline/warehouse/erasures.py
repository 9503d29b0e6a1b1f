"""The receipts of erasures. Each has a salted hash in place of the id, which keeps the patient out of later runs."""

import hashlib
import secrets
from collections.abc import Callable
from datetime import datetime

from pydantic import BaseModel, Field, ValidationError

from cdss_pipeline.errors import CdssError
from cdss_pipeline.files import write_atomically
from cdss_pipeline.home import Home


class Receipt(BaseModel):
    erased_at: datetime
    erased_by: str
    reason: str
    hash: str
    finished: bool = False


class Erasures(BaseModel):
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    receipts: list[Receipt] = []

    @classmethod
    def of(cls, home: Home) -> "Erasures":
        try:
            return cls.model_validate_json(home.erasures.read_bytes()) if home.erasures.exists() else cls()
        except ValidationError:
            raise CdssError(f"{home.erasures} is damaged. Restore it from the latest backup.") from None

    def save(self, home: Home) -> None:
        write_atomically(home.erasures, self.model_dump_json(indent=1))

    def hash(self, patient_id: str) -> str:
        return hashlib.sha256((self.salt + patient_id).encode(errors="surrogateescape")).hexdigest()

    def receipt_for(self, patient_id: str) -> Receipt | None:
        return next((receipt for receipt in self.receipts if receipt.hash == self.hash(patient_id)), None)


def erased_from(home: Home | None) -> Callable[[str], bool] | None:
    """Tells whether an id is an erased patient's. None if nobody was erased."""
    if not home or not (erasures := Erasures.of(home)).receipts:
        return None
    hashes = {receipt.hash for receipt in erasures.receipts}
    return lambda patient_id: erasures.hash(patient_id) in hashes
