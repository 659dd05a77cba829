//! The words for `-h`. Each line fits 80 columns with its command or flag.

/// Each job with its commands.
pub(super) const JOBS: [(&str, &[(&str, &str)]); 5] = [
    (
        "Set up and fill a mirror",
        &[
            ("init", "Make this folder a project"),
            ("publish", "Copy providers and modules into the mirror"),
            ("check", "Confirm that `init` works in every root module"),
            ("release", "Publish your own provider or module"),
        ],
    ),
    (
        "Lock and upgrade",
        &[
            ("lock", "Write the lock files"),
            ("upgrade", "Lock newer versions of some providers or modules"),
            ("outdated", "List what has a newer version"),
            ("why", "Show why a provider or module is needed"),
        ],
    ),
    (
        "Install from it",
        &[
            ("shim", "Make plain `tofu init` use the mirror"),
            ("exec", "Run tofu, Terraform or Terragrunt with the mirror"),
            ("serve", "Serve the mirror to other machines"),
            ("config", "Print the configuration for tofu or git"),
            ("install", "Unpack tofu itself"),
        ],
    ),
    (
        "Cross an air gap",
        &[("export", "Write a bundle"), ("import", "Publish a bundle"), ("build", "Download into a layout folder")],
    ),
    (
        "Inspect and maintain",
        &[
            ("list", "List the mirrored versions"),
            ("verify", "Check their packages and signatures"),
            ("sbom", "Print a software bill of materials"),
            ("prune", "Delete unused or denied versions"),
            ("doctor", "Test access to a registry"),
            ("trim", "Make the cache smaller"),
            ("completions", "Print a shell completion script"),
        ],
    ),
];

/// `None` for a flag that only `--help` shows.
pub(super) fn of_flag(command: &str, id: &str) -> Option<&'static str> {
    let copies = matches!(command, "build" | "publish" | "export");
    Some(match (command, id) {
        ("init", "store") => "The mirror: HOST/PREFIX, or a folder",
        ("serve", "store") => "What to serve [default: the project's mirror]",
        ("exec", "command") => "The command to run, and its arguments",
        ("exec", "sets") => "Folders whose packages to fetch ahead",
        ("config", "sets") => "Folders or files to cover [default: the project]",
        (_, "sets" | "consumers") => "Folders or files to read [default: the current folder]",
        ("outdated", "from") => "Compare with this store, not with the origins",
        ("upgrade", "from") => "Take versions from this store, not from the origins",
        (_, "from") if copies => "Copy from this store, not from the origins",
        (_, "from") => "The mirror [default: the project's]",
        (_, "to") => "The destination [default: the project's mirror]",
        ("build", "layout") => "Where to write [default: .tofumirror]",
        ("tofu", "platform") => "The platform [default: this machine's]",
        (_, "platform") if copies || matches!(command, "check" | "lock") => {
            "The platforms, such as linux_amd64, or all"
        }
        (_, "programs") if copies || matches!(command, "init" | "check" | "lock" | "config") => {
            "tofu, terraform or both, for every root module"
        }
        (_, "modules") if copies => "Pass `=false` to mirror only providers",
        (_, "dry_run") => "Show what would change, and write nothing",
        ("export", "output") => "The bundle file to write",
        ("export", "since") => "Omit what this earlier bundle has",
        ("export", "split") => "Write parts of at most this size",
        ("export", "sign") => "Sign it with this GnuPG key",
        ("import", "bundles") => "The bundle files, oldest first",
        ("import", "sha256") => "The SHA-256 that `export` printed",
        ("serve", "listen") => "The address and port [default: 127.0.0.1:8443]",
        ("serve", "tls_cert") => "The server's certificate chain, as PEM",
        ("serve", "tls_key") => "Its private key, as PEM",
        ("serve", "tokens") => "Require one of the tokens in this file",
        ("config", "format") => "tofu or git [default: tofu]",
        ("check", "set") => "Check against this set's files, offline",
        ("lock", "upgrade") => "Move to the newest allowed versions",
        ("lock", "upstream") => "Lock from the origins, not from the mirror",
        ("upgrade", "names") => "Providers or modules [default: all]",
        ("upgrade", "accept_key") => "Accept a provider's new signing key",
        ("why", "name") => "A provider or module, as in `source`",
        ("lock", "migrate") => "Convert Terraform's lock files for tofu",
        ("lock", "check") => "Write nothing, and fail if a file is out of date",
        (_, "all") => "Include everything in the store",
        ("verify", "deep") => "Also download and hash every package",
        ("verify", "upstream") => "Also compare with the origin registries",
        ("prune", "keep") => "Also keep the newest N versions of each",
        ("prune", "denied") => "Prune what the settings deny instead",
        ("prune", "yes") => "Delete, instead of only listing",
        ("provider", "address") => "The source address, [HOST/]NAMESPACE/TYPE",
        ("provider", "folder") => "The folder with the zips and SHA256SUMS",
        ("provider", "signing_key") => "The public key that signed SHA256SUMS",
        ("module", "address") => "The address, [HOST/]NAMESPACE/NAME/SYSTEM",
        ("module", "number") => "The version, such as 1.2.0",
        ("module", "folder") => "The module's top-level folder",
        ("tofu", "constraints") => "A version or constraints [default: the newest]",
        ("tofu", "output") => "The folder to write the program to",
        ("trim", "max_size") => "How much to keep, such as 2GB or 0",
        ("completions", "shell") => "bash, elvish, fish, powershell or zsh",
        ("install", "folder") => "Where to put them [default: in your data folder]",
        ("install", "name") => "A further name, such as tofu1.12.6",
        ("uninstall", "folder") => "Their folder [default: wherever they are found]",
        ("release" | "install", _) => return None,
        (_, "json") => "Print the result as JSON",
        (_, "verbose") => "Also log each request",
        _ => return None,
    })
}
