"""The typed records in which models are saved."""

import numpy as np
import pytest

from moe_studio.data.load import load_dataset
from moe_studio.machines import MACHINES
from tests.helpers import fit_full_model


@pytest.mark.parametrize("kind", MACHINES)
def test_record_round_trip_preserves_document_and_predictions(kind):
    model, rows = fit_full_model(load_dataset("speech"), machine=kind, epochs=2, members=2)
    document = model.to_record().to_document()
    restored_model = model.from_record(model.record_class.from_document(document))
    np.testing.assert_equal(restored_model.to_record().to_document(), document)
    last_step = model.step_count - 1
    np.testing.assert_array_equal(
        restored_model.build_committee(last_step)(rows.x), model.build_committee(last_step)(rows.x)
    )


@pytest.mark.parametrize("kind", MACHINES)
def test_every_record_field_has_saved_key(kind):
    fields = MACHINES[kind].model_class.record_class.model_fields
    assert [name for name, field in fields.items() if field.alias is None] == []


def test_null_measurement_is_read_as_nan():
    model, _ = fit_full_model(load_dataset("moons"), machine="adaboost", members=1)
    document = model.to_record().to_document() | {"strengths": [None]}
    assert np.isnan(model.record_class.from_document(document).mean_contributions).tolist() == [
        True
    ]
