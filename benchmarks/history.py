"""asv's site, over a range of commits."""

from .running import CannotMeasure, Selection, asv, git, has_suite, run_commit


def publish(commit_range: str, selection: Selection) -> int:
    # Oldest first: the site lists the benchmarks of the last commit that was measured.
    listed = git("rev-list", "--first-parent", "--reverse", *commit_range.split(), "--").split()
    commits = [commit for commit in listed if has_suite(commit)]
    if not commits:
        raise CannotMeasure(f"no commit in {commit_range} has a benchmark suite")
    if commits[-1] not in git("rev-list", "--first-parent", "HEAD").split():
        raise CannotMeasure(f"the site shows the history of HEAD, and {commits[-1][:8]} is not in it")
    if left_out := len(listed) - len(commits):
        print(f"Leaving out {left_out} of {len(listed)} commits, which have no benchmark suite.", flush=True)
    folders = {key: selection.folder(key) for key in ("results_dir", "html_dir")}
    failed = [commit[:8] for commit in commits if not run_commit(commit, folders["results_dir"], selection)]
    if not asv("publish", folders=folders):
        raise CannotMeasure("asv could not publish the site")
    print(f"To see the site: python3 -m http.server --bind 127.0.0.1 --directory {folders['html_dir']}")
    if failed:
        print(f"Benchmarks failed on {', '.join(failed)}.")
    return int(bool(failed))
