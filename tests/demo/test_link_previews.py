"""What a crawler that runs no script learns from a link, and what a Space's card shows."""

from contextlib import closing
from html.parser import HTMLParser

import httpx
import pytest
import yaml
from PIL import Image

from demo.server.launch import launch
from demo.server.pool import ModelPool
from demo.teaching.preview import DESCRIPTION, PICTURE
from wordfold.schema.options import ModelOptions

SPACE = "https://huggingface.co/spaces/someone/wordfold"


class Crawler(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = {}
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "meta" and (key := given.get("property") or given.get("name")):
            assert key not in self.tags
            self.tags[key] = given["content"]


def picture_of(page):
    """Checks the rest of a page's preview, and returns its picture's address."""
    tags = Crawler(page).tags
    assert "<title>Wordfold</title>" in page
    assert (tags["og:title"], tags["og:description"]) == ("Wordfold", DESCRIPTION)
    assert not [content for content in tags.values() if "gradio" in content.lower()]
    with Image.open(PICTURE) as picture:
        assert picture.size == (int(tags["og:image:width"]), int(tags["og:image:height"]))
    return tags["og:image"]


@pytest.mark.parametrize("prefix", ["", "/tools/wordfold"])
def test_the_live_page_names_its_picture_as_the_public_reaches_it(tiny_folder, prefix):
    pool = ModelPool([ModelOptions(tiny_folder)], lambda _: None)
    blocks, url = launch(pool, "127.0.0.1", None, root_path=prefix)
    proxied = {"Host": "school.example", "X-Forwarded-Proto": "https"}
    with closing(blocks), httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        for path in {"/", f"{prefix}/"}:  # a proxy may strip its prefix, or leave it
            page = client.get(path, headers=proxied).text
            assert picture_of(page) == f"https://school.example{prefix}/preview.png"
            picture = client.get(f"{path}preview.png")
            assert picture.headers["content-type"] == "image/png"
            assert picture.content == PICTURE.read_bytes()
        forged = client.get("/", headers={"X-Forwarded-Host": 'a.example/"><b>'})
        assert picture_of(forged.text).endswith("/preview.png")
        assert "<b>" not in forged.text.partition("<style>")[0]
        assert client.head("/").status_code == 200


def card_in(folder):
    _, front_matter, body = (folder / "README.md").read_text("utf-8").split("---\n")
    return yaml.safe_load(front_matter), body


def test_the_site_and_its_card_follow_the_address_until_the_card_is_edited(cli, tmp_path):
    pictures = {
        None: "preview.png",
        "https://school.example/fold/": "https://school.example/fold/preview.png",
        SPACE: f"{SPACE}/resolve/main/preview.png",
    }
    for url, picture in pictures.items():
        status, _, note = cli("export", "--site", tmp_path, *(["--url", url] if url else []))
        assert status == 0 and ("--url" in note) == (url is None)
        assert picture_of((tmp_path / "index.html").read_text("utf-8")) == picture
        card, body = card_in(tmp_path)
        assert card["title"] == "Wordfold" and "(preview.png)" in body
        assert card.get("thumbnail") == (url and picture)
    assert (tmp_path / "preview.png").read_bytes() == PICTURE.read_bytes()
    (tmp_path / "README.md").write_text("My course")
    cli("export", "--site", tmp_path)
    assert (tmp_path / "README.md").read_text() == "My course"


def test_a_spaces_card_shows_a_picture_from_its_own_folder(cli, tmp_path):
    assert cli("export", "--space", tmp_path, "--url", SPACE)[0] == 0
    card, body = card_in(tmp_path)
    path = card["thumbnail"].removeprefix(f"{SPACE}/resolve/main/")
    assert card["title"] == "Wordfold" and f"({path})" in body
    assert (tmp_path / path).read_bytes() == PICTURE.read_bytes()


@pytest.mark.parametrize(("kind", "url"), [("--site", "me/site"), ("--space", "https://a.example")])
def test_an_address_that_cannot_be_right_is_refused_before_writing(cli, tmp_path, kind, url):
    status, _, error = cli("export", kind, tmp_path, "--url", url)
    assert status == 2 and "--url must" in error
    assert not list(tmp_path.iterdir())
