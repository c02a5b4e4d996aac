"""Snapshots, branches and applying, on real git."""

import pytest

from nova_actors.errors import UsageError
from nova_ray.build import branch
from nova_ray.build.git import Project
from nova_ray.build.snapshot import take_snapshot
from nova_ray.codemap.tree import Tree
from tests.projects import CALC, git, repository, write

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow" * 10 + "\n-----END RSA PRIVATE KEY-----\n"


def fix(folder, path="calc.py"):
    project = Project.find(folder)
    snapshot, archive = take_snapshot(project)
    tree = Tree.open(archive)
    changed = tree.with_text(path, tree.text(path).replace("a - b", "a + b"))
    return project, changed, branch.ship(project, snapshot, changed, "Fix add", "r1")


def test_secrets_and_ignored_files_stay_out_of_the_snapshot_and_the_branch(tmp_path):
    repo = repository(tmp_path / "repo", CALC | {".gitignore": "local/\n", "old.env": "A=1"})
    write(tmp_path, {"outside": "canary"})
    write(repo, {".env": "canary", "old.env": "canary", "local/x": "canary", "deploy/id_rsa": "canary", "k.txt": KEY})
    write(repo, {"env/pyvenv.cfg": "canary", ".env.example": "A=", "service_account.py": ""})
    (repo / "to_secret").symlink_to(".env")
    (repo / "to_outside").symlink_to("../outside")
    git(repo, "add", ".env")
    _, changed, name = fix(repo)
    assert sorted(changed.paths()) == [".env.example", ".gitignore", "calc.py", "service_account.py", "test_calc.py"]
    history = git(repo, "log", "-p", name)
    assert "canary" not in history
    assert "PRIVATE KEY" not in history
    assert git(repo, "show", f"{name}:old.env") == "A=1"


def test_uncommitted_work_is_a_commit_of_its_own_and_the_users_repository_is_untouched(tmp_path):
    repo = repository(tmp_path, CALC | {"gone.txt": "x", "staged.txt": "1", "was_file": "x"})
    write(repo, {"staged.txt": "2"})
    git(repo, "add", "staged.txt")
    for name in ("gone.txt", "was_file"):
        (repo / name).unlink()
    write(repo, {"staged.txt": "3", "new é.txt": "n", "was_file/inner": "y"})

    def everything():
        files = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file() and ".git" not in path.parts}
        return files, (repo / ".git/index").read_bytes(), (repo / ".git/HEAD").read_bytes(), git(repo, "rev-parse", "@")

    before = everything()
    name = fix(repo)[2]
    assert everything() == before
    assert git(repo, "diff", "--name-only", f"{name}~", name) == "calc.py\n"
    assert git(repo, "rev-parse", f"{name}~2") == before[3]
    beneath = git(repo, "diff", "--name-only", "-z", "--no-renames", "HEAD", f"{name}~").split("\0")[:-1]
    assert beneath == ["gone.txt", "new é.txt", "staged.txt", "was_file", "was_file/inner"]
    assert git(repo, "show", f"{name}:staged.txt") == "3"


@pytest.mark.parametrize("attributes", ["", "* text=auto eol=crlf\n"])
def test_line_endings_and_mode_survive_into_a_one_line_commit(tmp_path, attributes):
    write(tmp_path, {"calc.py": CALC["calc.py"].replace("\n", "\r\n")})
    (tmp_path / "calc.py").chmod(0o755)
    name = fix(repository(tmp_path, {".gitattributes": attributes}))[2]
    assert git(tmp_path, "diff", "--numstat", "--summary", "HEAD", name) == "1\t1\tcalc.py\n"


def test_shipping_twice_makes_one_branch(tmp_path):
    name = fix(repository(tmp_path, CALC))[2]
    commit = git(tmp_path, "rev-parse", name)
    assert git(tmp_path, "rev-parse", fix(tmp_path)[2]) == commit


def test_a_repository_without_commits_works(tmp_path):
    write(tmp_path, CALC)
    git(tmp_path, "init", "-q")
    assert git(tmp_path, "rev-list", "--count", fix(tmp_path)[2]) == "2\n"


def test_a_folder_within_a_repository_is_a_project(tmp_path):
    repository(tmp_path, {f"pkg/{name}": text for name, text in CALC.items()} | {"other.py": ""})
    write(tmp_path, {"pkg/new.py": "", "unrelated.py": ""})
    _, changed, name = fix(tmp_path / "pkg")
    assert sorted(changed.paths()) == ["calc.py", "new.py", "test_calc.py"]
    assert git(tmp_path, "diff", "--name-only", "HEAD", name) == "pkg/calc.py\npkg/new.py\n"


def test_a_submodule_is_readable_but_locked(tmp_path):
    library = repository(tmp_path / "library", {"lib.py": "X = 1"})
    repo = repository(tmp_path / "repo", CALC)
    git(repo, "submodule", "add", "-q", str(library), "vendor")
    git(repo, "commit", "-qm", "Vendor")
    snapshot, archive = take_snapshot(Project.find(repo))
    assert ("vendor/lib.py" in Tree.open(archive), snapshot.locked, snapshot.uncommitted) == (True, ["vendor"], [])


def test_apply_merges_with_later_edits_and_can_be_repeated(tmp_path):
    project, changed, _ = fix(repository(tmp_path, CALC))
    write(tmp_path, {"calc.py": CALC["calc.py"] + "\n# later\n"})
    assert branch.apply(project, changed) == ["calc.py"]
    assert branch.apply(project, changed) == []
    assert (tmp_path / "calc.py").read_text() == CALC["calc.py"].replace("a - b", "a + b") + "\n# later\n"


def test_a_conflict_changes_no_file(tmp_path):
    project, changed, _ = fix(repository(tmp_path, CALC))
    mine = CALC["calc.py"].replace("a - b", "b + a")
    write(tmp_path, {"calc.py": mine})
    with pytest.raises(branch.Conflict, match=r"calc\.py"):
        branch.apply(project, changed.with_text("a_new.py", "A = 1\n"))
    assert ((tmp_path / "calc.py").read_text(), (tmp_path / "a_new.py").exists()) == (mine, False)


def test_a_plain_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not a git repository"):
        Project.find(tmp_path)
