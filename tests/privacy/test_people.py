import numpy as np
import pytest
from support import SeededNoise, contents, patients, quick_release

import gantlet
from gantlet.data.frames import from_frame
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.people import protect


def visits(name="patient_id"):
    return patients(9000).assign(**{name: np.arange(9000) // 3 + 500_000})


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "patient_nbr", "MRN", "customer no.", "patient", "ID"])
def test_a_repeating_identifier_stops_the_run(name, tmp_path):
    with pytest.raises(gantlet.InputError, match=f"--unit .?{name}"):
        quick_release(visits(name), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_repeating_identifier_in_a_frames_index_stops_the_run():
    with pytest.raises(gantlet.InputError, match="--unit patient_id"):
        quick_release(visits().set_index("patient_id"))


def test_a_declared_person_stops_the_run_even_when_dropped():
    with pytest.raises(gantlet.InputError, match="--unit who"):
        quick_release(visits("who"), schema={"columns": {"who": {"role": "person"}}}, drop="who")


@pytest.mark.parametrize("name", ["ward_id", "num_patients"])
def test_other_repeating_columns_are_data(name):
    release = quick_release(patients().assign(**{name: np.arange(6000) % 4}))
    assert set(release.synthetic[name]) == {0, 1, 2, 3}


@pytest.mark.parametrize("unit", ["patient_id", "row"])
def test_naming_the_unit_lets_it_through(unit):
    release = quick_release(visits(), unit=unit, epsilon=5)
    assert release.privacy["unit"] == unit
    assert abs(len(release.synthetic) - 9000) < 500
    assert not set(release.synthetic["patient_id"]) & set(visits()["patient_id"])


def test_the_holdout_is_a_tenth_of_the_people_with_all_their_rows():
    people = protect(
        from_frame(visits()), Ledger(1, 1e-8, SeededNoise()), unit="patient_id", suspects=None, withhold=True
    )
    inside, outside = (set(table.columns["patient_id"].cells()) for table in (people.training, people.holdout))
    assert not inside & outside
    assert len(people.holdout) == 3 * len(outside)
    assert 240 < len(outside) < 360


def test_one_person_with_many_rows_cannot_publish_a_value(tmp_path):
    table = visits()
    table.loc[:1499, ["patient_id", "region"]] = 1, "Narnia"
    quick_release(table, tmp_path, unit="patient_id", epsilon=50)
    assert not any(b"Narnia" in data for data in contents(tmp_path).values())


def test_repeats_too_few_to_stop_the_run_are_left_out():
    table = patients().assign(patient_id=np.arange(6000))
    table.loc[:9, "patient_id"] = 0
    people_notes = quick_release(table).notes
    assert any(note.startswith("10 rows share their 'patient_id'") for note in people_notes)


@pytest.mark.parametrize("name", ["patient_id", "patient"])
def test_one_heavy_person_below_the_noise_publishes_nothing(name):
    table = patients().assign(**{name: np.arange(6000)})
    table.loc[:119, [name, "region"]] = 0, "Narnia"
    release = quick_release(table)
    assert "Narnia" not in set(release.synthetic["region"])
    assert any(note.startswith("120 rows share") for note in release.notes)


def test_a_second_identifier_that_repeats_stops_the_run():
    table = patients().assign(account_id=np.arange(6000), patient_id=np.maximum(np.arange(6000), 2))
    with pytest.raises(gantlet.InputError, match="--unit patient_id"):
        quick_release(table)


def test_a_drafted_schema_does_not_silence_the_question(tmp_path):
    gantlet.inspect(visits("patient"), tmp_path / "schema.toml")
    with pytest.raises(gantlet.InputError, match="--unit patient "):
        quick_release(visits("patient"), schema=tmp_path / "schema.toml")
