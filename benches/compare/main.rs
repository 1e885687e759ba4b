//! What `scripts/bench` runs. Each part prints a Markdown table.

#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod cluster;
mod floor;
mod inputs;
mod load;
mod lookups;
mod measure;
mod offline;
mod operator;
mod reaction;
mod reconciler;
mod reviews;

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    if let [command, port] = &arguments[..]
        && command == "floor"
    {
        return floor::serve(port.parse().unwrap());
    }
    let parts: [(&str, fn()); 9] = [
        ("reviews", reviews::reviews),
        ("conversion", reviews::conversion),
        ("check", offline::check),
        ("api-server", cluster::write_latency),
        ("lookups", lookups::lookups),
        ("baseline", reviews::baseline),
        ("reconciler", reconciler::run),
        ("reaction", reaction::reaction),
        ("operator", operator::run_all),
    ];
    if let Some(unknown) = arguments
        .iter()
        .find(|argument| !parts.iter().any(|(name, _)| name == argument))
    {
        panic!("there is no part {unknown}");
    }
    for (name, part) in parts.into_iter().filter(|(name, _)| {
        arguments.is_empty() || arguments.iter().any(|argument| argument == name)
    }) {
        println!("\n## {name}\n");
        part();
    }
}
