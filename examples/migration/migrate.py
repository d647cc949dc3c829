"""Bring a folder of JSON and CSV records to the schema in settings.toml. It is an ordinary script.

sideeffect run --diff migrate.py data
"""

import argparse
import csv
import json
import sys
import tomllib
from pathlib import Path


def migrate_json(path, settings):
    record = json.loads(path.read_text("utf-8-sig"))
    if record.get("schema") == settings["schema"]:
        return False
    renamed = {settings["rename"].get(key, key): value for key, value in record.items()}
    renamed["schema"] = settings["schema"]
    path.write_text(json.dumps(renamed, indent=2, ensure_ascii=False) + "\n", "utf-8")
    return True


def migrate_csv(path, settings):
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    if not rows or settings["rename"].keys().isdisjoint(rows[0]):
        return False
    rows[0] = [settings["rename"].get(name, name) for name in rows[0]]
    draft = path.with_suffix(".tmp")
    with draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    draft.replace(path)
    return True


MIGRATIONS = {".json": migrate_json, ".csv": migrate_csv}


def main():
    parser = argparse.ArgumentParser(description="Migrate the records in a folder.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not folder.is_dir():
        sys.exit(f"{folder} is not a folder")
    with Path(__file__).with_name("settings.toml").open("rb") as file:
        settings = tomllib.load(file)
    for name in settings["obsolete"]:
        (folder / name).unlink(missing_ok=True)
    paths = [path for path in sorted(folder.iterdir()) if path.suffix in MIGRATIONS]
    done = sum(MIGRATIONS[path.suffix](path, settings) for path in paths)
    print(f"Migrated {done} of {len(paths)} files.")


if __name__ == "__main__":
    main()
