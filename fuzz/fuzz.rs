//! The entry point for libFuzzer. The targets are in `src/fuzzing.rs`.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("run scripts/fuzz"));

fn write_seeds() {
    let (_, inputs) = pgwarden::fuzzing::seeds()
        .into_iter()
        .find(|(target, _)| *target == *TARGET)
        .expect("no such target");
    for (index, input) in inputs.iter().enumerate() {
        std::fs::write(format!("corpus/{}/seed-{index}", *TARGET), input)
            .expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    pgwarden::fuzzing::feed(&TARGET, input);
});
