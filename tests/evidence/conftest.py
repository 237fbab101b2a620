import pytest
from evidence.fixture_lab import Lab

from gazeforge.cli import main


@pytest.fixture(scope="package")
def frozen_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GAZEFORGE_DATA", raising=False)
        lab = Lab.create(tmp_path_factory.mktemp("frozen"))
        lab.freeze()
    lab.commit()
    return lab


@pytest.fixture(autouse=True)
def no_data_folder(monkeypatch):
    monkeypatch.delenv("GAZEFORGE_DATA", raising=False)


@pytest.fixture
def lab(frozen_once, tmp_path, monkeypatch):
    """A repository whose one tranche is frozen and committed. It is the working folder."""
    lab = frozen_once.copy(tmp_path / "lab")
    monkeypatch.chdir(lab.root)
    return lab


@pytest.fixture
def cli(capfd):
    def run(*words, code=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        said = "".join(capfd.readouterr())
        assert stop.value.code == code, said
        return said

    return run
