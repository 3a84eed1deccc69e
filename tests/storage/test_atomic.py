"""Who may read a file after it is replaced."""

import errno
import os
import struct
from pathlib import Path

import pytest
from support import write

from anomaly_cli.storage.atomic import writing

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
# user::rw-, user:1234:r--, group::---, mask::r--, other::---, as Linux stores it
ENTRIES = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def replaced(path):
    with writing(path) as stream:
        stream.write(b"new")
    assert Path(path).read_text() == "new"
    return os.stat(path)


def set_acl(path, name):
    try:
        os.setxattr(path, name, ACL)
    except (OSError, AttributeError):
        pytest.skip("this file system has no ACLs")


def refuse(number):
    raise OSError(number, os.strerror(number))


@pytest.fixture
def shared():
    """A file that a second group may write."""
    groups = {4321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("needs a second group")
    os.chown(write("out", "old"), -1, groups.pop())
    os.chmod("out", 0o664)
    os.utime("out", (0, 0))
    return os.stat("out")


def test_the_group_is_kept_by_a_user_who_may_not_keep_the_owner(shared, monkeypatch):
    chown = os.chown
    monkeypatch.setattr(
        os, "chown", lambda path, uid, gid: chown(path, uid, gid) if uid < 0 else refuse(errno.EPERM)
    )
    new = replaced("out")
    assert (new.st_gid, new.st_mode) == (shared.st_gid, shared.st_mode) and new.st_mtime > 0


@pytest.mark.usefixtures("shared")
def test_a_rootless_container_gives_no_other_group_the_rights(monkeypatch):
    monkeypatch.setattr(os, "chown", lambda *_: refuse(errno.EINVAL))
    assert replaced("out").st_mode & 0o777 == 0o644


def test_an_acl_is_kept_or_else_grants_nothing(monkeypatch):
    set_acl(write("out", "old"), ACCESS)
    replaced("out")
    assert os.getxattr("out", ACCESS) == ACL
    monkeypatch.setattr(os, "setxattr", lambda *_, **__: refuse(errno.EINVAL))
    assert replaced("out").st_mode & 0o777 == 0o600


def test_only_a_new_file_takes_its_folders_acl():
    write("old", "old")
    set_acl(".", DEFAULT)
    replaced("old"), replaced("new")
    assert ACCESS in os.listxattr("new") and ACCESS not in os.listxattr("old")
