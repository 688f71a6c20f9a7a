#!/bin/sh
# Rebuild the models that ship with the package, from the built-in Galaxy alone. Run by `make models`.
set -eu
cd "$(dirname "$0")/.."
work=${1:-$(mktemp -d)}

mock() {  # folder, seed, rows, settings...
    folder=$1 seed=$2 rows=$3
    shift 3
    straystars simulate -o "$work/$folder" --set seed="$seed" --set simulate.rows="$rows" \
        $(for setting; do echo "--set simulate.$setting"; done)
}

# The whole of DR3, its bright end, and smaller samples with the errors of the other releases.
mock deep 1 12000000 hvs_share=0.01
mock middle 2 3000000 hvs_share=0.02 faint_limit_mag=17.5
mock bright 3 3000000 hvs_share=0.02 faint_limit_mag=14
mock nearby 4 2000000 hvs_share=0 runaway_share=0 faint_limit_mag=18 max_distance_kpc=0.4
mock ejected 8 400000 hvs_share=1 runaway_share=0 max_distance_kpc=13
mock tgas 5 400000 hvs_share=0.02 faint_limit_mag=12 errors=tgas
mock dr2 6 600000 hvs_share=0.02 errors=dr2
mock dr4 7 1000000 hvs_share=0.02 errors=dr4

straystars train "$work"/*/catalogue -o "$work/.trained" --set train.workers=2
shipped=lib/straystars/classify/shipped
rm -rf "$shipped"
cp -R "$work/.trained/models" "$shipped"
