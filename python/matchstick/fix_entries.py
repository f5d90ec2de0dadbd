"""Prints what a file of fixes holds, as JSON. It is parsed and not run, since the user may have edited it.

python -m matchstick.fix_entries matchstick_fixes.py
"""

import ast
import json
import sys
from pathlib import Path

from matchstick.places import Json


def contents(source: bytes) -> Json:
    found: Json = {"format": 0, "functions": [], "entries": []}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "FORMAT":
            found["format"] = ast.literal_eval(statement.value)
        if not isinstance(statement, ast.FunctionDef):
            continue
        found["functions"].append(statement.name)
        for call in statement.decorator_list:
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "fix":
                facts = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
                found["entries"].append(facts | {"name": statement.name, "line": call.lineno})
    return found


if __name__ == "__main__":
    try:
        print(json.dumps(contents(Path(sys.argv[1]).read_bytes())))
    except (OSError, SyntaxError, ValueError) as error:
        sys.exit(str(error))
