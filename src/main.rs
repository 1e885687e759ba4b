fn main() -> std::process::ExitCode {
    pgwarden::run()
}
