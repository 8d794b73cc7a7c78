import json

from wheelkiln.toolchain.packages import Packages, read_conda_packages

# As conda-forge has them: name, version, dependencies, and files with their links' targets.
LISTINGS = [
    ("libblas", "3.11", ["libopenblas >=0.3"], {"lib/libblas.so.3": "libopenblasp.so"}),
    ("libopenblas", "0.3", ["libgfortran5"], {"lib/libopenblasp.so": None, "lib/libopenblas.so.0": "libopenblasp.so"}),
    ("libgfortran5", "16", [], {"lib/libgfortran.so.5": None, "share/licenses/libgfortran/EXCEPTION": None}),
]


def test_a_package_of_links_stands_for_their_targets_and_a_licence_may_be_installed(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    for name, version, depends, files in LISTINGS:
        record = {"name": name, "version": version, "depends": depends, "files": list(files)}
        (tmp_path / "conda-meta" / f"{name}.json").write_text(json.dumps(record))
        for path, target in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).symlink_to(target) if target else (tmp_path / path).touch()

    packages = Packages(tuple(read_conda_packages(tmp_path)))

    assert packages.shared_libraries_of(["conda-forge::libblas>=3"]) == {
        "libblas.so.3",
        "libopenblasp.so",
        "libopenblas.so.0",
    }
    assert packages.owner_of("libopenblasp.so").name == "libopenblas"
    assert list(packages.licences_of(packages.owner_of("libgfortran.so.5"))) == ["EXCEPTION"]
