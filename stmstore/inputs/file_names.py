"""The endings of the files that posts are read from."""

from pathlib import Path

TABLES = (".csv", ".tsv", ".tab")
JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (*TABLES, *JSON_LINES, ".json", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix
