"""Where config files are. This imports no Hydra, so that `--help` is quick."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pipeline.checks import InputError

_PACKAGE = Path(__file__).parents[1]
# The wheel carries conf/ inside the package; a checkout has it beside the package.
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
# The groups whose options differ in their keys.
OPTION_GROUPS = ("prior", "policy", "m_dist", "assumed", "cluster")


def config_folders(users: Iterable[str | Path] = ()) -> list[Path]:
    """Return the folders to search. The user's come first, so an edited copy of a built-in file wins."""
    folders = [Path(folder).expanduser() for folder in users]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"--config-dir {folder} is no folder. Name one that holds experiment/, prior/ or policy/."
            )
    return [*(folder.resolve() for folder in folders), BUILT_IN]


def option_files(folders: Sequence[Path], group: str) -> dict[str, Path]:
    """Return a group's options by name, each with the file that defines it."""
    files = {file.stem: file for folder in reversed(folders) for file in (folder / group).glob("*.yaml")}
    return dict(sorted(files.items()))


def find_file(folders: Sequence[Path], name: str) -> Path:
    """Return the file of this relative path in the first config folder that has one."""
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"No config folder holds {name}. Give a path from the top of a --config-dir folder.")
