"""Review and grooming: the inbox, lint, duplicates, and what is worth closing, digesting or making a procedure of."""
