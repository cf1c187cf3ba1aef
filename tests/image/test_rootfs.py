"""How layers lie over each other. test_layer_view.py compares random ones with the engine."""

import hashlib

import pytest
from support.layers import FOLDER, Hard, opened, paths, tar
from support.roots import compiled, link

pytestmark = pytest.mark.usefixtures("project")


def test_whiteouts_act_on_the_layers_below_and_never_on_their_own():
    lower = {"/a/old": "", "/a/deep/old": "", "/b/gone/x": "", "/b/stays": "", "/c": "old"}
    upper = {"/a/new": "", "/a/.wh..wh..opq": "", "/b/.wh.gone": "", "/c": "new", "/.wh.c": "", "/.wh..wh.plnk/1": ""}
    image = opened(lower, upper)
    assert paths(image.tree()) == ["/a", "/a/new", "/b", "/b/stays", "/c"]
    (tree := image.empty_tree()).add(image.layers()[0])
    assert tree.is_file("/b/gone/x")
    gone = [each.entry.path for each in tree.add(image.layers()[1]) if each.entry.type == "file"]
    assert sorted(gone) == ["/a/deep/old", "/a/old", "/b/gone/x", "/c"]
    assert (tree.is_file("/b/gone/x"), tree.at("/c").layer, tree.at("/b/stays").layer) == (False, 1, 0)


def test_a_folder_keeps_what_is_below_it_unless_something_else_takes_its_place():
    tree = opened({"/a/x": "", "/b/x": "", "/c": ""}, {"/a": (FOLDER, 0o700), "/b": link("a"), "/c/x": ""}).tree()
    assert paths(tree) == ["/a", "/a/x", "/b", "/c", "/c/x"]
    assert (tree.status("/a").mode, tree.real("/b/x")) == (0o700, "/a/x")


def test_a_path_goes_through_a_link_only_of_its_own_layer():
    tree = opened(
        {"/usr/lib": FOLDER, "/lib": link("usr/lib"), "/lib/a": "", "/bin": link("usr")}, {"/bin/b": ""}
    ).tree()
    assert paths(tree) == ["/bin", "/bin/b", "/lib", "/usr", "/usr/lib", "/usr/lib/a"]


def test_a_hard_link_keeps_its_bytes_when_the_first_name_goes():
    image = opened({"/a": ("text", 0o755), "/b": Hard("a"), "/c": Hard("b")}, {"/d": (Hard("c"), 0o755), "/a": "other"})
    tree = image.tree()
    assert [tree.text(name) for name in ("/a", "/b", "/c", "/d")] == ["other", "text", "text", "text"]
    assert (tree.status("/d").mode, image.layers()[0].size) == (0o755, 4)


def test_no_link_leads_out_of_the_image_or_round_for_ever():
    links = {"/up": link("../../.."), "/a": link("/up/etc/passwd"), "/loop": link("loop")}
    tree = opened({"/etc/passwd": "the image's", **links}).tree()
    assert (tree.text("/a"), tree.is_file("/loop")) == ("the image's", False)


def test_the_images_user_decides_what_may_be_executed():
    files = {"/etc/passwd": "app:x:7:7::/:", "/own": ("", 0o700, 7), "/roots": ("", 0o700)}
    tree = opened(files, User="app").tree()
    assert (tree.may_execute("/own"), tree.may_execute("/roots")) == (True, False)


def test_a_file_tells_what_it_is():
    library = compiled("int f;")
    tree = opened({"/a/b.py": ("text", 0o640, 7), "/a/c": FOLDER, "/a/d": link("b.py"), "/l.so": library}).tree()
    assert tuple(tree.status("/a/d"))[:5] == ("file", 0o640, 4, 7, 7)
    assert (sorted(tree.names("/a")), tree.names("/a/c"), tree.is_folder("/")) == (["b.py", "c", "d"], [], True)
    assert [(folder, sorted(names)) for folder, names in tree.walk("/a")] == [("/a", ["b.py", "d"]), ("/a/c", [])]
    assert [tree.read("/a/d", limit) for limit in (0, 2, 4, 9, -1)] == [b"", b"te", b"text", b"text", b"text"]
    assert (tree.is_elf("/l.so"), tree.is_elf("/a/d")) == (True, False)
    assert tree.sha256("/a/d") == hashlib.sha256(b"text").hexdigest()
    assert (tree.may_execute("/absent"), tree.may_execute("/a/c")) == (False, True)
    with pytest.raises(IsADirectoryError):
        tree.open("/a/c")
    with pytest.raises(FileNotFoundError):
        tree.open("/absent")


def test_a_layers_own_links_are_followed_as_the_kernel_does():
    layer = {"/x/y/up": link("../z"), "/x/y/abs": link("/w/./v"), "/x/y/up/a": "", "/x/y/abs/b": ""}
    layer |= {"/h": Hard("x/y/abs"), "/h/c": "", "/d": Hard("x/y/up/a")}
    tree = opened(layer).tree()
    assert {each.entry.path for each in tree if each.entry.type == "file"} == {"/x/z/a", "/w/v/b", "/w/v/c", "/d"}
    assert tree.status("/w/v").mode == 0o755


def test_a_loop_of_links_within_a_layer_ends():
    assert "/z" in paths(opened({"/a": link("b"), "/b": link("a"), "/a/x": "", "/z": ""}).tree())


def test_a_link_leads_nowhere_once_it_or_its_folder_is_replaced():
    def tree(*parts):
        return opened(b"".join(tar(each)[: 512 * len(each)] for each in parts)).tree()

    assert paths(tree({"/a": link("b")}, {"/a": FOLDER, "/a/x": ""})) == ["/a", "/a/x"]
    beside = {"/d/a": link("/b"), "/dd/a": link("/c")}
    replaced = tree(beside, {"/d": ""}, {"/d": FOLDER, "/d/a/x": "", "/dd/a/y": ""})
    assert paths(replaced) == ["/c", "/c/y", "/d", "/d/a", "/d/a/x", "/dd", "/dd/a"]
    assert "/b/x" in paths(tree(beside, {"/d": FOLDER, "/d/a/x": ""}))
    assert "/e/x" in paths(tree({"/d/f": ""}, {"/d": link("e"), "/d/x": ""}))


def test_an_opaque_marker_makes_its_folder_and_does_nothing_at_the_root():
    assert paths(opened({"/a": ""}, {"/.wh..wh..opq": "", "/b/.wh..wh..opq": ""}).tree()) == ["/a", "/b"]


def test_a_folder_after_its_own_whiteout_merges_with_the_lower_one():
    lower = {"/a/old": "", "/b/old": "", "/c/old": ""}
    tree = opened(lower, {"/.wh.a": "", "/a": FOLDER, "/.wh.b": "", "/b": "", "/c": FOLDER}).tree()
    assert paths(tree) == ["/a", "/a/old", "/b", "/c", "/c/old"]


def test_a_hard_links_mode_and_owner_are_those_of_all_its_names():
    tree = opened({"/a": "", "/b": (Hard("a"), 0o700, 7), "/l": (link("a"), 0o777), "/m": (Hard("l"), 0o600, 8)}).tree()
    seen = {each.entry.path: (each.entry.mode, each.entry.uid) for each in tree}
    assert seen == {"/a": (0o700, 7), "/b": (0o700, 7), "/l": (0o777, 8), "/m": (0o777, 8)}


def test_a_hard_link_to_nothing_to_a_folder_or_to_itself_has_no_effect():
    tree = opened({"/d": FOLDER, "/s": ""}, {"/a": Hard("absent"), "/b": Hard("d"), "/s": (Hard("s"), 0o700)}).tree()
    assert (paths(tree), tree.status("/s").mode) == (["/d", "/s"], 0o644)
