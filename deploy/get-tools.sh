#!/bin/sh
# get-tools.sh java|cmdstan: install a program that pip cannot, from conda-forge into .tools/, unless it is there.
set -eu
cd "$(dirname "$0")/.."

install() {  # folder, package, what to run by hand
    [ -d ".tools/$1/conda-meta" ] && [ -s ".tools/$1/conda-meta/history" ] && return
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            echo "Installing $2 into .tools/$1"
            "$conda" create --yes --quiet --prefix "$PWD/.tools/$1" --override-channels --channel conda-forge "$2" ||
                { rm -rf ".tools/$1"; exit 1; }
            return
        fi
    done
    echo "$3" >&2
    exit 1
}

case "$1" in
java)
    version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ] && exit
    [ "$(uname)" = Darwin ] && by_hand="brew install --cask temurin@17" || by_hand="sudo apt-get install openjdk-17-jre-headless"
    install java openjdk=17 "Spark needs Java 17 or later. Run: $by_hand"
    ln -sfn ../../.tools/java/lib/jvm .venv/lib/jvm
    ln -sfn ../lib/jvm/bin/java .venv/bin/java  # for spark-submit
    ;;
cmdstan)
    [ -n "${CMDSTAN:-}" ] && exit
    install cmdstan cmdstan=2.39.0 "Only the runaways job needs CmdStan. To get it, install micromamba or conda and run: make cmdstan"
    ln -sfn ../.tools/cmdstan .venv/cmdstan
    ;;
esac
