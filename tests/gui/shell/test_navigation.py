"""Tests of the pages, their sub-pages and their primary buttons."""

from PySide6.QtWidgets import QPushButton

from tests.gui.user import PAGE_TITLES, list_tab_titles


def test_four_pages_reach_every_sub_page_and_remember_it(user):
    window = user.window
    titles = list_tab_titles(window.tab_bar)
    visible_titles = [title for i, title in enumerate(titles) if window.tab_bar.isTabVisible(i)]
    assert visible_titles == ["Explore", "Data", "Studies", "Lessons"]
    assert not window.page_tabs.sub_tab_bar.isVisible()
    for title in PAGE_TITLES:
        user.open_page(title)
        assert window.pages_by_title[title].isVisible()
    user.press_keys("Ctrl+4")
    assert titles[window.tab_bar.currentIndex()] == "Data"
    assert list_tab_titles(window.page_tabs.sub_tab_bar) == ["Data", "Paint", "Predict"]
    assert window.page_tabs.sub_tab_bar.currentIndex() == 1
    user.open_page("Studies")
    assert window.study_pages["paper"].isVisible()


def test_only_primary_button_of_study_page_starts_its_study(user):
    for page in user.window.study_pages.values():
        user.open_page(page.title)
        buttons = user.window.findChildren(QPushButton, "primary")
        assert [button for button in buttons if button.isVisible()] == [page.start_button]
    user.open_page("Explore")
    assert user.window.training_controls.train_button.isVisible()
