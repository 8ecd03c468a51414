"""The web page, in a real browser."""

from browser import browser
from jobs import Job
from test_topology import MARKUP, REORDERS, introduce

from harness import in_lab, run, wait_for

URL = "http://127.0.0.1:9640/"


@in_lab("--hosts 4 --leaves 2 --spines 2 --setting http_port=9640", timeout=400)
def test_the_page_follows_the_fabric():
    with browser("leaf0") as page:
        page.resize(1280, 1200)
        page.call("Page.navigate", url=URL)
        page.wait_for_text("#groups", "No group")
        page.wait_for_text("#status", "Live")
        assert page.evaluate("document.title") == "leaf0 · Tributary"

        introduce(REORDERS + MARKUP)
        with Job(range(4), tree=[[0, 1], [2, 3]], name=MARKUP) as job:
            begin = job.call(1000)
            begin([job[0], job[2], job[3]])
            page.wait_for_text("#findings li", "stands still and waits for rank 1")
            begin([job[1]])
            job.expect()
            run("ping -c 1 -w 60 h3")
            page.wait_for_text("#tree", "ranks 2-3")
            assert MARKUP in page.texts("#groups button")[0]
            wait_for(lambda: len(page.texts("#fabric .wire:not(.off)")) == 4, "all uplinks")
            assert sorted(page.texts("#fabric .switch .strong")) == ["leaf0", "leaf1", "spine0", "spine1"]
            page.wait_for_text("#fabric .port", "10.77.0.4")
            page.wait_for_text("#links td", f"\\xe2\\x80\\xae{MARKUP} 10.77.0.1")
            page.wait_for_text("#matrix text", "10.77.0.4")

            page.point_at("#pause", click=True)
            page.point_at("#groups button", click=True)
            picked = page.texts("#fabric .switch.picked .strong")
            assert sorted(picked) == ["leaf0", "leaf1", job.row("leaf0")["root"]]
            assert len(page.texts("#fabric .wire.picked")) == 2
            page.point_at("#matrix-total", click=True)
            page.point_at("#matrix .cell.h7")
            page.wait_for_text("#tip", "iB in all")
            page.point_at("#filter", click=True)
            page.call("Input.insertText", text="10.77.0.3")
            assert page.texts("#links tbody td:nth-child(-n + 2)") == ["leaf1", "h2"]
            assert page.texts("main img, main script") == []
            page.point_at("#pause", click=True)

        page.wait_for_text("#groups .tag", "ended")
        run("trib-lab link leaf1 spine1 down")
        page.wait_for_text("#findings li", "the port is down")
        wait_for(lambda: len(page.texts("#fabric .wire.off.bad")) == 1, "one red uplink")
        assert page.complaints() == []

        run("trib-lab kill")
        page.wait_for_text("#outage", "is not answering")
        assert len(page.texts(".stale #fabric .switch")) == 4
        run("trib-lab start")
        page.wait_for_text("#status", "Live")
        assert page.evaluate("document.getElementById('outage').hidden")
        assert all(each["entry"]["source"] == "network" for each in page.complaints())
        assert [url for url in page.requests() if not url.startswith(URL)] == []
