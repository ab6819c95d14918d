#!/bin/sh
# Usage: ensure-java.sh [VENV]
#
# Makes sure that the Spark in a virtual environment has Java 17 or newer: the one in JAVA_HOME, the one on PATH,
# one that is installed elsewhere, or a new one. Failing all those, it stops with the line to run.
# JVM_DIRS lists the folders that hold Java installations, separated by spaces.
set -eu

MINIMUM=17
venv=$(cd "${1:-.venv}" && pwd)
: "${JVM_DIRS:=/usr/lib/jvm /usr/lib64/jvm /Library/Java/JavaVirtualMachines}"

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

stop() {
    say "$1 Run this, then try again:"
    say "    $2"
    exit 1
}

# Prints the home of a java command, if it runs and is new enough. Java is asked, since the command may be a shim.
home_of() {
    properties=$("$1" -XshowSettings:properties -version 2>&1) || return 1
    major=$(printf '%s\n' "$properties" | sed -n 's/^ *java\.specification\.version = \([0-9]*\).*/\1/p')
    [ "${major:-0}" -ge "$MINIMUM" ] || return 1
    printf '%s\n' "$properties" | sed -n 's/^ *java\.home = //p'
}

home_off_path() {
    home_of "$venv/java/lib/jvm/bin/java" && return
    for folder in $JVM_DIRS; do
        for java in "$folder"/*/bin/java "$folder"/*/Contents/Home/bin/java; do
            home_of "$java" && return
        done
    done
    has brew && home_of "$(brew --prefix openjdk@17)/bin/java"
}

# Spark reads conf/spark-env.sh at every start, so this also holds for commands that are run without make.
tell_spark() {
    "$venv/bin/python" - "$1" <<'PYTHON'
import pathlib, shlex, sys, sysconfig

home = shlex.quote(sys.argv[1])
line = f'if [ -z "${{JAVA_HOME:-}}" ] && [ -d {home} ]; then export JAVA_HOME={home}; fi'
file = pathlib.Path(sysconfig.get_path("purelib"), "pyspark", "conf", "spark-env.sh")
file.parent.mkdir(parents=True, exist_ok=True)
others = [other for other in file.read_text().splitlines() if other != line] if file.exists() else []
file.write_text("\n".join([line, *others, ""]))
PYTHON
}

finish_if_found() {
    if home_of java >/dev/null; then exit 0; fi
    home=$(home_off_path) || return 0
    tell_spark "$home"
    say "Spark will use the Java in $home."
    exit 0
}

# Java 17 comes first, since Spark 3.5 fails on any later one. The newest distributions have dropped it.
system_command() {
    if has apt-get; then
        echo "apt-get update; apt-get install -y openjdk-17-jre-headless || apt-get install -y openjdk-21-jre-headless"
    elif has dnf; then
        echo "dnf install -y java-17-openjdk-headless || dnf install -y java-21-openjdk-headless || dnf install -y java-headless"
    elif has yum; then
        echo "yum install -y java-17-openjdk-headless || yum install -y java-17-amazon-corretto-headless"
    elif has zypper; then
        echo "zypper -n install java-17-openjdk-headless || zypper -n install java-21-openjdk-headless"
    elif has apk; then
        echo "apk add bash openjdk17-jre-headless"
    elif has pacman; then
        echo "pacman -S --needed --noconfirm jre17-openjdk-headless"
    fi
}

can_sudo() { has sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; }

attempt() {
    say "Spark needs Java $MINIMUM or newer. Installing it with: $*"
    "$@" >&2 || say "That failed."
    finish_if_found
}

if [ -n "${JAVA_HOME:-}" ]; then
    # Spark looks nowhere else while this is set, so installing another Java would not help.
    home_of "$JAVA_HOME/bin/java" >/dev/null ||
        stop "JAVA_HOME is $JAVA_HOME, which holds no Java $MINIMUM or newer." "unset JAVA_HOME"
    exit 0
fi
finish_if_found

system=$(system_command)
advice=""
if [ -n "$system" ] && [ "$(id -u)" = 0 ]; then
    advice=$system
    attempt env DEBIAN_FRONTEND=noninteractive sh -c "$system"
elif [ -n "$system" ]; then
    advice="sudo sh -c '$system'"
    if can_sudo; then attempt sudo env DEBIAN_FRONTEND=noninteractive sh -c "$system"; fi
fi

if has brew; then
    : "${advice:=brew install openjdk@17}"
    attempt brew install openjdk@17
fi

for conda in micromamba mamba conda; do
    has "$conda" || continue
    : "${advice:=$conda create -y -p '$venv/java' --override-channels -c conda-forge openjdk=17}"
    attempt "$conda" create -y -p "$venv/java" --override-channels -c conda-forge openjdk=17
    break
done

[ -z "$advice" ] || stop "Spark needs Java $MINIMUM or newer, and it could not be installed." "$advice"
stop "Spark needs Java $MINIMUM or newer, and there is no package manager. Unpack one from https://adoptium.net." \
    "export JAVA_HOME=/where/you/unpacked/it"
