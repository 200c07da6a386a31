import subprocess
import sys
from pathlib import Path

import alvinn


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_a_sim_py_of_ones_own_works_or_gets_one_line():
    for name in ("sim", "mine"):
        Path(f"{name}.py").write_text("class Mine:\n def steer(self, frame): return 0")
    evaluate = ("-m", "alvinn", "evaluate", "--road", "dirt", "--km", "2.1", "--jobs", "2", "--policy")
    assert "interventions" in python(*evaluate, "mine:Mine").stdout
    refusal = python(*evaluate, "sim:Mine")
    assert refusal.returncode == 2 and refusal.stderr.splitlines() == [f"alvinn: --policy sim:Mine: {alvinn.SIM_TAKEN}"]
    script = "import sys; sys.path.remove(''); from alvinn.cli import main; main()"  # as the installed command starts
    assert "rename yours" in python("-c", script, *evaluate[2:], "sim:Mine").stderr
    assert "rename yours" in python("-c", "import alvinn; alvinn.train").stderr


def test_plain_pygame_gets_one_line():
    script = "import sys; sys.modules['pygame'] = type(sys)('pygame'); from alvinn.cli import main; main()"
    for command in ((), ("drive",)):
        (line,) = python("-c", script, *command).stderr.splitlines()
        assert "--force-reinstall pygame-ce" in line
