"""The description of a trial's world that the payload builds it from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    """Paths are as the agent sees them."""

    scratch_in: str | None = None
    """Where the trial's scratch folder goes. By default, among the temporary files."""
    covers: tuple[str, ...] = ()
    """The folders that get an overlay. With none, the trial has no mounts of its own."""
    root: str | None = None
    """The project's own path, if the trial sees it there."""
    pinned: str | None = None
    """A folder of files that the overlay shows in place of the project's."""
    source: str | None = None
    """A folder of which the trial gets a copy as its project."""
    follow_into: tuple[str, ...] = ()
    """Links into these paths are replaced in that copy by what they lead to."""
    hidden: tuple[str, ...] = ()
    """The project's entries that the trial does not see."""
    own: tuple[str, ...] = ()
    """Other folders in which nothing that it writes lasts."""
    shared: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    """Real folders in which Python is refused any change."""
    fence: tuple[str, ...] = ()
    """If any, the kernel refuses every change but in these paths and the trial's scratch folder."""
    installed: tuple[str, ...] = ()
    """The folders of environments and layers."""
    watched_variables: tuple[str, ...] = ()
    """How the names of the variables begin whose reading is noted."""
    in_home: dict[str, str] = field(default_factory=dict)
    """The variables that are pointed into a private home folder, each with its path there."""
    home_links: dict[str, str] = field(default_factory=dict)
    """The shared paths, by their places in that home."""
    home_files: dict[str, str] = field(default_factory=dict)
    """The files of which it gets a copy."""
    project_links: dict[str, str] = field(default_factory=dict)
    """The shared paths, by their places in the copy of the project."""
