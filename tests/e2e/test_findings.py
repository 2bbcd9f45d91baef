from playwright.sync_api import expect


def test_reader_corrects_report_findings(factory, live_server, open_page):
    case = factory.create_case(report_text="ETT <b>4 cm above the carina. Left PICC in the SVC.")
    page = open_page(live_server.url, factory.reader.username)
    page.goto(f"{live_server.url}/cases/{case.pk}/findings/")
    expect(page.locator("mark")).to_have_text(["ETT", "4 cm above the carina", "Left PICC", "SVC"])

    page.get_by_label("Distance above the carina").fill("55")
    page.get_by_role("group", name="Line 1").get_by_label("Kind").select_option("No line")
    page.get_by_role("group", name="Line 2").get_by_label("Kind").select_option("Port")
    page.get_by_role("button", name="Save findings").click()

    expect(page.get_by_role("listitem")).to_have_text(
        ["Endotracheal tube: in place, 55 mm above the carina.", "Port, tip: not stated."]
    )
