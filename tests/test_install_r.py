"""scripts/install-r, with a shell script in place of the package manager."""

import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the script needs bash")

MANAGER = """#!/bin/sh
echo "$@" >> "$HOME/calls"
mkdir -p "$5/bin" && printf '#!/bin/sh\\n' > "$5/bin/Rscript" && chmod +x "$5/bin/Rscript"
exit "$STATUS"
"""


def test_r_is_installed_once_and_whole_or_not_at_all(root, tmp_path):
    tools, prefix = tmp_path / "tools", tmp_path / ".local/share/gnl/r"
    tools.mkdir()
    for name in ("bash", "chmod", "dirname", "mkdir", "rm"):
        (tools / name).symlink_to(shutil.which(name))

    def install(status=0):
        env = {"PATH": str(tools), "HOME": str(tmp_path), "STATUS": str(status)}
        return subprocess.run([root / "scripts/install-r"], env=env, capture_output=True, text=True)

    refused = install()
    assert refused.returncode == 2
    assert "needs micromamba, mamba or conda" in refused.stderr
    (tools / "conda").write_text(MANAGER)
    (tools / "conda").chmod(0o755)
    assert install(status=1).returncode == 1
    assert not prefix.exists()
    assert install().returncode == 0
    assert (prefix / "bin/Rscript").exists()
    assert "already" in install().stderr
    assert len((tmp_path / "calls").read_text().splitlines()) == 2
