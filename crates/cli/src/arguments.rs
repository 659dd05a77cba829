//! The commands. Their doc comments are the help text and the CLI reference.

mod brief;
mod groups;
mod help;
mod mistakes;
mod presentation;
mod subcommands;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub(crate) use self::groups::{All, ExecFlags, Lock, Look, MirrorFlags, Serve, Transfer, Upgrade};
pub(crate) use self::subcommands::{Install, Release, Shim};
use crate::flags::{self, Choice, Destination, Global, Moving, Strictness};
use crate::progress::ItemLog;

/// Mirror providers and modules into an OCI registry, so that `tofu init` works without internet access
#[derive(Parser)]
#[command(name = "tofumirror", version, max_term_width = 110, after_help = help::OVERVIEW)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make this folder a project, by writing its `tofumirror.hcl`
    ///
    /// Reads the root modules, tries the registry as `doctor` does, and chooses repository names that it accepts. In a
    /// project, from any of its folders, no other command needs a set or a store. No file is replaced.
    #[command(after_help = help::INIT)]
    Init {
        /// Where the mirror will be: an OCI registry as `HOST/PREFIX` or a repository template, or a layout folder
        store: String,
        #[command(flatten)]
        programs: flags::For,
    },
    /// Download and verify providers and modules, without publishing them
    ///
    /// The versions that the set selects are stored as OCI artifacts in the layout `.tofumirror`, or the one named by
    /// `--layout`. You do not need to run this before `publish` or `export`, which download what they need.
    #[command(after_help = help::BUILD)]
    Build {
        #[command(flatten)]
        transfer: Transfer,
    },
    /// Mirror providers and modules into an OCI registry or a layout
    ///
    /// Finds the versions that the set selects, downloads those that the destination is missing, checks their
    /// signatures and checksums, and pushes them. A version is tagged only after all of its packages are uploaded, so
    /// an interrupted run is safe to repeat. A package that is already published is never replaced.
    ///
    /// With `--dry-run`, no provider packages are downloaded and nothing is written.
    #[command(after_help = help::PUBLISH)]
    Publish {
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        transfer: Transfer,
    },
    /// Write providers and modules to a tar file for an air-gapped network
    ///
    /// The file is called a bundle. It contains the versions that the set selects, with their publishers' signatures.
    /// Load it into a registry with `import`, or serve it directly with `serve`. The last line on standard output has the
    /// bundle's SHA-256. If any version fails, no file is written.
    #[command(after_help = help::EXPORT)]
    Export {
        /// The bundle file to write, or the folder to write with `--format filesystem-mirror`
        #[arg(long, short, value_name = "PATH")]
        output: PathBuf,
        /// The output format
        ///
        /// `filesystem-mirror` writes the same folder structure as `tofu providers mirror`, without signatures or
        /// modules.
        #[arg(long, value_enum, default_value = "bundle")]
        format: Format,
        /// Omit packages that the receiving side already has (repeatable) [default: include every package]
        ///
        /// FILE is an earlier bundle, or the output of `tofumirror list --json` for the receiving store. This makes the
        /// bundle smaller, but does not reduce downloads.
        #[arg(long, value_name = "FILE")]
        since: Vec<PathBuf>,
        /// Split the bundle into files of at most this size, such as `4GB`, named `PATH.001`, `PATH.002` and so on
        /// [default: one file]
        #[arg(long, value_name = "SIZE", value_parser = flags::size)]
        split: Option<u64>,
        /// Sign the bundle with this GnuPG key, and write the signature to `PATH.sig` [default: no signature]
        ///
        /// KEY is a fingerprint or a user ID, as for `gpg --local-user`. The side that reads the bundle names the public
        /// key in `bundle_keys` in its settings file. `gpg --verify PATH.sig PATH` checks it too.
        #[expect(clippy::doc_markdown, reason = "this is help text")]
        #[arg(long, value_name = "KEY", env = "TOFUMIRROR_SIGN")]
        sign: Option<String>,
        #[command(flatten)]
        transfer: Transfer,
    },
    /// Publish the contents of bundles to an OCI registry or a layout
    ///
    /// Reads a bundle written by `export`, verifies it, and pushes whatever the destination is missing. Digests are
    /// preserved and nothing is deleted, so it is safe to import the same bundle again.
    ///
    /// With `bundle_keys` in the settings file, nothing is imported unless every bundle is signed by one of those keys.
    #[command(after_help = help::IMPORT)]
    Import {
        /// The bundle files, oldest first; for a split bundle, its first part, such as `all.tar.001`
        #[arg(value_name = "BUNDLE", required = true)]
        bundles: Vec<PathBuf>,
        /// The SHA-256 that `export` printed, or that whole line; if given, nothing is imported unless every bundle
        /// matches one (repeatable)
        #[arg(long, value_name = "HEX", value_parser = flags::sha256)]
        sha256: Vec<flags::Checksums>,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        modules: flags::ModulesTo,
        #[command(flatten)]
        strictness: Strictness,
        #[command(flatten)]
        moving: Moving,
    },
    /// Run tofu, Terraform, Terragrunt or a script so that it installs from the mirror
    ///
    /// Providers, registry modules and git modules come from the store, with no file edited and no server to operate.
    /// There is no fallback to the internet, except for what the `direct` setting names. Your own CLI configuration and
    /// credentials still apply. Each provider is unpacked once, into your cache, and root modules get hard links to it.
    ///
    /// The exit code is that of the command. If it fails, `exec` says what the mirror was missing. It exits with 3 if the
    /// mirror has other contents than `tofumirror.lock`.
    #[command(override_usage = "tofumirror exec [OPTIONS] [[SET]... --] <COMMAND>...")]
    #[command(after_help = help::EXEC, mut_arg("from", |from| from.long_help(help::STORE_ONLY)))]
    Exec {
        /// Configuration files, lock files or folders whose packages to fetch ahead, and whose private registries to
        /// cover [default: the folder that the command runs in]
        #[arg(value_name = "SET")]
        sets: Vec<PathBuf>,
        /// The command to run, and its arguments; the `--` before it is needed only after a SET
        #[arg(last = true, required = true, value_name = "COMMAND")]
        command: Vec<OsString>,
        #[command(flatten)]
        mirror: ExecFlags,
    },
    /// Make plain `tofu`, `terraform` and `terragrunt` install from the project's mirror
    #[command(after_help = help::SHIM, subcommand)]
    Shim(Shim),
    /// Serve a layout, a bundle or a registry to tofu, Terraform and Terragrunt on other machines
    ///
    /// Runs a read-only server for providers, registry modules and git modules. `config` prints the settings that its
    /// clients need. They require HTTPS, so pass `--tls-cert` and `--tls-key` unless a proxy provides it. Each request is
    /// logged on standard output, and `/healthz` reports whether the store can be read.
    ///
    /// Without `--tokens` there is no authentication. A registry that is read with your login is then served only on
    /// loopback, unless you pass `--allow-anonymous`.
    #[command(after_help = help::SERVE)]
    Serve(Serve),
    /// Print the CLI configuration that makes tofu install from the mirror
    ///
    /// Add the output to `~/.tofurc`, or to the file named by `TF_CLI_CONFIG_FILE`. It contains a
    /// `provider_installation` block with no fallback to the origin registry, except for what the `direct` setting
    /// names. A CLI configuration may have only one such block. The mirror need not be up yet.
    ///
    /// tofu cannot read a layout or a bundle from disk. Use `exec`, or run `serve` on it and pass the server's URL as `--from`.
    #[command(after_help = help::CONFIG, mut_arg("sets", |sets| sets.help(help::CONFIG_SETS)))]
    Config {
        /// What to print the configuration for
        ///
        /// `git` prints the `insteadOf` settings that make git fetch the set's modules from `serve`. Include them at the
        /// top of `~/.gitconfig`.
        #[arg(long, value_enum, default_value = "tofu")]
        format: ConfigFormat,
        #[command(flatten)]
        look: Look,
    },
    /// Check that the mirror has everything these root modules need
    ///
    /// Compares each root module's requirements and lock file with the mirror, and reports any missing version,
    /// platform or lock file hash, and anything that `tofumirror.lock` does not have yet. Exits with 1 if something is
    /// missing or cannot be determined. From a network mirror,
    /// it downloads packages only if the hashes that the mirror states are not enough to decide.
    #[command(after_help = help::CHECK)]
    Check {
        /// Root modules or Terragrunt units, or folders to search recursively for them [default: the current folder]
        #[arg(value_name = "ROOT_MODULE")]
        consumers: Vec<PathBuf>,
        /// Check against the files of this set instead of a mirror, without using the network (repeatable)
        ///
        /// Cannot be combined with `--from`. If the answer depends on which version a range in the set selected, the
        /// status is `unknown`.
        #[arg(long, value_name = "SET")]
        set: Vec<PathBuf>,
        #[command(flatten)]
        mirror: MirrorFlags,
    },
    /// Write each root module's lock file, and the project's `tofumirror.lock`
    ///
    /// Creates or updates `.terraform.lock.hcl` in each root module, as `tofu providers lock` would, using only the
    /// mirror. Locked versions are kept unless you pass `--upgrade`. Packages are downloaded to compute their `h1:`
    /// hashes, and the results are cached.
    ///
    /// In a project, it also writes `tofumirror.lock`, which has the version and the contents of each module and the
    /// signing keys of each provider. Every command then refuses anything else. Modules are locked for the whole
    /// project: a range takes the newest locked version that it allows, so locking a newer one moves every such call.
    #[command(after_help = help::LOCK)]
    Lock(Lock),

    /// Lock the newest allowed versions of some providers or modules
    ///
    /// Asks the origin registries and git hosts, and updates `tofumirror.lock` and the lock files of the root modules in
    /// this folder and below. A module moves in every root module of the project whose range allows the new version.
    /// Everything else keeps its version. It obeys `allow`, `deny` and `minimum_age`, edits no `.tf` file, and writes
    /// nothing to the mirror: `publish` does that once the change is merged.
    #[command(after_help = help::UPGRADE)]
    Upgrade(Upgrade),

    /// List the providers and modules that have newer versions, or are denied
    ///
    /// Shows the locked version, the newest that `upgrade` would take, the newest of all, and the line that holds it back.
    /// It covers providers, registry modules, git branches, and git tags that are versions. The origins are asked only
    /// for their lists. The exit code is 0 even if something is outdated.
    #[command(after_help = help::OUTDATED, mut_arg("from", |from| from.help(help::COMPARE_WITH).long_help(help::COMPARE_WITH)))]
    Outdated {
        /// Root modules or Terragrunt units, or folders to search recursively for them [default: the current folder]
        #[arg(value_name = "ROOT_MODULE")]
        consumers: Vec<PathBuf>,
        #[command(flatten)]
        mirror: MirrorFlags,
    },

    /// Show why a provider or module is needed
    ///
    /// For each root module that needs it, shows the module calls that lead to it, each with its file, line, constraint
    /// and version. Remote modules are read from the mirror.
    #[command(after_help = help::WHY)]
    Why {
        /// A provider or module as in `source`, such as `hashicorp/aws`, `acme/vpc/aws` or `github.com/acme/network`
        name: String,
        /// Root modules or Terragrunt units, or folders to search recursively for them [default: the current folder]
        #[arg(value_name = "ROOT_MODULE")]
        consumers: Vec<PathBuf>,
        #[command(flatten)]
        mirror: MirrorFlags,
    },

    /// List the provider and module versions in a store
    ///
    /// Shows every stored version of the providers and modules that the set names, with its size, whether or not the
    /// set selects that version. To list everything, pass `--all`, or omit SET for a store on disk. From a network mirror, it reads only
    /// metadata and downloads no packages.
    #[command(after_help = help::LIST)]
    List {
        #[command(flatten)]
        all: All,
        #[command(flatten)]
        look: Look,
    },
    /// Print a software bill of materials (SBOM) for a vulnerability scanner or an audit
    ///
    /// Prints CycloneDX JSON for the versions that the set selects: each package with its hashes and signer, the Go
    /// version and Go modules that are built into each provider, and the root modules that use it. Each provider package
    /// is downloaded once. A program without Go build information is marked as not examined.
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    #[command(after_help = help::SBOM)]
    Sbom {
        #[command(flatten)]
        all: All,
        #[command(flatten)]
        look: Look,
    },
    /// Check that each mirrored version is complete and correctly signed
    ///
    /// For each version that the set selects, checks that its tag, manifests and packages exist, that the stored
    /// signature is valid, and that the package digests are in the publisher's checksum list. The store is not
    /// modified. To restore something that is missing, run `publish` again.
    ///
    /// Verifying a network mirror downloads its packages, even without `--deep`.
    #[command(after_help = help::VERIFY)]
    Verify {
        /// Also download every package, and check its digest and `h1:` hash, or a git module's object IDs
        #[arg(long)]
        deep: bool,
        /// Also compare each version with its origin registry
        ///
        /// A release that was withdrawn, or is now signed with a different key, produces a warning. A release whose
        /// contents changed, or a git tag that has moved, is a conflict (exit code 3).
        #[arg(long)]
        upstream: bool,
        #[command(flatten)]
        shard: flags::ShardFlag,
        #[command(flatten)]
        look: Look,
    },
    /// List or delete mirrored versions that the set does not select, or that the settings deny
    ///
    /// Nothing is deleted unless you pass both `--keep` and `--yes`. What any root module of the project needs is
    /// kept, and so is what `tofumirror.lock` has. If others use the mirror too, pass their folders as well. Providers and modules that no SET names are left
    /// alone. The store must be an OCI registry or a layout.
    ///
    /// With `--denied --yes`, it deletes only the versions that a `deny` list names, even if they are locked.
    #[command(after_help = help::PRUNE)]
    Prune {
        /// Configuration files, lock files or folders that name what to prune, and select the versions to keep [default: in
        /// a project, the current folder]
        #[arg(value_name = "SET")]
        sets: Vec<PathBuf>,
        /// Also keep the newest N versions of each provider or module; `--yes` requires this or `--denied`
        #[arg(long, value_name = "N", group = "extent")]
        keep: Option<usize>,
        /// Prune the versions that `deny` names in the settings file, instead of the unselected ones
        ///
        /// SET is then optional. If you pass it, the result names the root modules that lock or pin each denied version.
        #[arg(long, group = "extent")]
        denied: bool,
        /// Delete the versions instead of only listing them
        #[arg(long, requires = "extent")]
        yes: bool,
        #[command(flatten)]
        dry_run: flags::DryRun,
        #[command(flatten)]
        mirror: MirrorFlags,
    },
    /// Test the connection, credentials and permissions for an OCI registry
    ///
    /// For each repository that the set would use, reports whether the registry is reachable, which credentials are
    /// used, and whether push and pull are allowed. It then makes the requests that `tofu init` would, with the
    /// credentials that tofu would find.
    ///
    /// `--to` must be a registry. Nothing is stored in it, so `doctor` cannot test whether writing a tag is allowed.
    /// Quay and GitLab create an empty repository when they are asked for permission to push.
    #[command(after_help = help::DOCTOR)]
    Doctor {
        /// Configuration files, lock files or folders that name the providers to test [default: the current folder]
        #[arg(value_name = "SET")]
        sets: Vec<PathBuf>,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        choice: Choice,
    },
    /// Publish your own provider or module from local files
    #[command(after_help = help::RELEASE)]
    #[command(subcommand)]
    Release(Release),
    /// Install a program from the mirror
    #[command(after_help = help::INSTALL, subcommand)]
    Install(Install),
    /// Delete the least recently used packages from the cache
    ///
    /// Other commands keep the cache under its size limit, so this is only needed to free space now. It is safe to run
    /// while they do. With `--layout`, it deletes only what `exec` or `serve` has cached there, and nothing that has a tag.
    #[command(after_help = help::TRIM)]
    Trim {
        /// How much to keep, such as `10GB`, or `0` to empty the cache [default: `--cache-size`]
        #[arg(long, value_name = "SIZE", value_parser = flags::size_or_zero)]
        max_size: Option<u64>,
        #[command(flatten)]
        dry_run: flags::DryRun,
    },
    /// Print a shell completion script
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell to generate the script for
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ConfigFormat {
    Tofu,
    Git,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Bundle,
    FilesystemMirror,
}

impl Arguments {
    /// Exits with 2 on a bad call.
    pub(crate) fn read(words: &[OsString]) -> Self {
        Self::parse_words(words.to_vec()).unwrap_or_else(|error| match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                presentation::print_help(Self::documented(), words, &error)
            }
            _ => mistakes::with_tip(error, &Self::command(), words).exit(),
        })
    }

    /// The first of `words` is the program.
    pub(crate) fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        let command = without_empty_variables(Self::command());
        let words = mistakes::with_separator(&command, words)?;
        mistakes::check_flags(&command, &words)?;
        let matches = command.try_get_matches_from(words)?;
        mistakes::check_sets(&matches)?;
        Self::from_arg_matches(&matches)
    }

    /// The commands as the help, the reference and the completions show them: without the flags that they do not use.
    pub(crate) fn documented() -> clap::Command {
        presentation::without_unused_flags(Self::command())
    }
}

/// CI systems set a variable that has no value to the empty text.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |argument: &clap::Arg| {
        // A server must not start without its login because a variable was not filled in.
        argument.get_id() != "tokens" && argument.get_env().and_then(std::env::var_os).is_some_and(|it| it.is_empty())
    };
    command
        .mut_args(|argument| if is_empty(&argument) { argument.env(None) } else { argument })
        .mut_subcommands(without_empty_variables)
}

impl Command {
    pub(crate) fn item_log(&self) -> ItemLog {
        match self {
            Self::Build { .. } | Self::Publish { .. } | Self::Import { .. } => ItemLog::Status,
            Self::Export { .. } => ItemLog::Readiness,
            _ => ItemLog::Nothing,
        }
    }
}
