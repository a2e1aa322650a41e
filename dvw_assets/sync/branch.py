"""Telling the user's index and branch about synced files, so that `git status` and `git pull` work.

Git will not pull over untracked files, even identical ones. No working file is touched here.

|                     | the remote changed only synced files | it also changed others |
| no unpushed commits | fast-forward                         | stage the synced files |
| unpushed commits    | merge commit                         | commit the synced files |
"""

from collections.abc import Callable

from dvw_assets.sync.checkout import Checkout
from dvw_assets.sync.objects import (
    common_ancestor,
    find_commit,
    make_commit,
    read_index,
    read_tree,
    update_index,
)

_MESSAGE = "Take in the files that dvw synced"
_UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply")


def catch_up(checkout: Checkout, is_synced: Callable[[str], bool]) -> None:
    git, tip = checkout.git, checkout.tip
    head = find_commit(git, checkout.local_ref)
    base = common_ancestor(git, tip, head)
    if (
        tip is None
        or base == tip
        or any((checkout.git_dir / name).exists() for name in _UNFINISHED_OPERATIONS)
    ):
        return
    before, after, committed = (read_tree(git, commit) for commit in (base, tip, head))
    index = read_index(git)
    changed = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}
    synced = {path: entry for path, entry in changed.items() if is_synced(path)}
    complete = all(path in synced or index.get(path) == entry for path, entry in changed.items())

    if head is None or head == base:
        target = tip if complete else head
    elif complete:
        target = make_commit(git, head, changed, [*_parents_after(checkout, head, complete), tip], _MESSAGE)
    elif any(committed.get(path) != entry for path, entry in synced.items()):
        target = make_commit(git, head, synced, _parents_after(checkout, head, complete), _MESSAGE)
    else:
        target = head

    if unstaged := {path: entry for path, entry in synced.items() if index.get(path) != entry}:
        with checkout.locking("index"):
            update_index(git, unstaged)
    if target and target != head:
        with checkout.locking("HEAD", checkout.local_ref):
            git.run("update-ref", "-m", "dvw sync", checkout.local_ref, target, head or "")


def hide_from_commits(checkout: Checkout, path: str, hidden: bool) -> None:
    """So that the user's own `git commit -a` leaves out the working copy of a tracked file."""
    if (listed := checkout.git.text("ls-files", "-t", "--", path)) and listed.startswith("S") != hidden:
        with checkout.locking("index"):
            checkout.git.run(
                "update-index", "--skip-worktree" if hidden else "--no-skip-worktree", "--", path
            )


def _parents_after(checkout: Checkout, head: str, merging: bool) -> list[str]:
    """Our own last commit is replaced while it is on no remote, so that a long run leaves just one."""
    summary = checkout.git.text("log", "-1", "--no-show-signature", "--format=%P%n%s", head)
    parents, _, subject = summary.partition("\n")
    if subject != _MESSAGE or checkout.git.text("for-each-ref", "--contains", head, "refs/remotes"):
        return [head]
    return parents.split()[:1] if merging else parents.split()
