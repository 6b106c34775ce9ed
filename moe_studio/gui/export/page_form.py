"""The form for the page setup of exported figures, which is stored in the preferences."""

from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.gui.preferences import load_page_setup, save_page_setup
from moe_studio.gui.widgets.form import SettingsForm
from moe_studio.settings import get_active_values, get_setting_values, replace_settings


class PageSetupForm(SettingsForm):
    """Edits `page_setup`, which is updated before other slots receive `value_changed`."""

    def __init__(self) -> None:
        super().__init__(PageSetup)
        self.page_setup = load_page_setup()
        self.value_changed.connect(self._on_value_changed)
        self._update_fields()

    def _on_value_changed(self, name: str, value: object) -> None:
        self.page_setup = replace_settings(self.page_setup, {name: value})
        save_page_setup(self.page_setup)
        self._update_fields()

    def _update_fields(self) -> None:
        self.show_values(
            get_setting_values(self.page_setup),
            get_active_values(self.page_setup, True),
            show_advanced=True,
        )
