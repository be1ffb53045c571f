"""Finding Java, and fetching Apache Kafka's jars once, from wherever Maven is set up to look."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from lorewell.schemas.errors import LorewellError

KAFKA_VERSION = "4.1.0"

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lorewell</groupId>
  <artifactId>broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class MissingToolError(LorewellError):
    """Java or Maven is not installed."""


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    # macOS has a `java` that only says there is no Java.
    if not java or subprocess.run([java, "-version"], capture_output=True).returncode:
        raise MissingToolError(
            "Kafka needs Java 17 or later. Install it, and put it on the PATH or set JAVA_HOME."
        )
    return java


def class_path() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lorewell")
    jars = cache / f"kafka-{KAFKA_VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "kafka.lock"):
        if not jars.is_dir():
            _fetch(jars)
    return str(jars / "*")


def _fetch(jars: Path) -> None:
    if not (maven := shutil.which("mvn")):
        raise MissingToolError(
            "Kafka is fetched once with Maven, and there is no `mvn` on the PATH. Install Maven."
        )
    with tempfile.TemporaryDirectory(dir=jars.parent) as work:
        Path(work, "pom.xml").write_text(_POM)
        command = [maven, "--batch-mode", "--quiet", _COPY, "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if done.returncode:
            said = (done.stdout + done.stderr)[:2000]
            raise LorewellError(f"Maven could not fetch Kafka {KAFKA_VERSION}. It said:\n{said}")
        # Renamed when whole, so that an interrupted download is never taken for a finished one.
        Path(work, "jars").rename(jars)
