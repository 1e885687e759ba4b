//! The `pgwarden` command.

fn main() -> std::process::ExitCode {
    pgwarden::run()
}
