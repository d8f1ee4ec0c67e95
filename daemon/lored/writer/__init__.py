"""The only way to write to a journal. A write is screened, appended, fsynced and indexed before it is answered."""
