"""The project's test command: found if none is given, and read into a sandbox job."""

import re
import shlex
from pathlib import Path

from nova_actors.errors import UsageError
from nova_ray.build.guard import TEST_FILE
from nova_sandbox.jobs import Job

LAUNCHER = re.compile(r"^((uv|poetry|pipenv|pdm|hatch) run )?(\S*/)?")
RUNNER = re.compile(r"(python[\d.]* (-[BIu] )*-m )?(pytest|py\.test|unittest)$")


def find_command(folder: Path, files: list[str]) -> str:
    tests = [name for name in files if name.endswith(".py") and TEST_FILE.search(name)]
    if any(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name) for name in tests):
        return "pytest"  # runs unittest's tests too
    if plain := [name for name in tests if re.search(r"(^|/)tests?\.py$", name)]:
        return shlex.join(["pytest", *plain])
    if "package.json" in files and '"test"' in (folder / "package.json").read_text(errors="replace"):
        return "npm test"
    raise UsageError(f'No tests found in {folder}. Add a test_*.py file that fails, or give --test "COMMAND".')


def parse_command(command: str, folder: Path) -> Job:
    """pytest and unittest are run directly, on any tier. Any other command goes to a shell in a native one."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"Cannot read the test command {command!r}: {error}.") from None
    env = {}
    while words and (setting := re.fullmatch(r"(\w+)=(.*)", words[0])):
        env[setting[1]] = setting[2]
        del words[0]
    if {"&&", "||", "|", ";", ">", "2>&1"}.isdisjoint(words):
        for length in range(1, min(len(words), 7) + 1):
            if runner := RUNNER.match(LAUNCHER.sub("", " ".join(words[:length]))):
                args = tuple(word.replace(f"{folder}/", "") if word != str(folder) else "." for word in words[length:])
                return Job("unittest" if runner[3] == "unittest" else "pytest", args, env)
    if not words:
        raise UsageError('The test command is empty. Give one, as in --test "pytest".')
    return Job("shell", (command,))


def named_program(command: str) -> str:
    """The command's first word after its settings, which may be the path of the project's own Python."""
    return next(word for word in shlex.split(command) if not re.match(r"\w+=", word))


def configuration_files(job: Job) -> set[str]:
    """Files that the command line names as configuration or loads as plugins."""
    files = set()
    if job.program == "shell":  # any file that it names may be a script that runs the tests
        return {word.removeprefix("./") for word in re.findall(r"[\w./-]+", job.args[0])}
    for option, value in re.findall(r"(?:^|\0)(-c|-p|--config-file)[=\0]?([^\0]+)", "\0".join(job.args)):
        module = value.replace(".", "/")
        files |= {f"{module}.py", f"src/{module}.py"} if option == "-p" else {value.removeprefix("./")}
    return files
