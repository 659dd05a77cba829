//! The subcommands of `release`, `install` and `shim`.

use std::path::PathBuf;

use clap::Subcommand;
use model::{Constraints, ModuleAddress, Platform, ProviderAddress, Version};

use super::groups::FromFlag;
use super::help;
use crate::flags::{self, Destination, Strictness};

#[derive(Subcommand)]
pub(crate) enum Release {
    /// Publish your own provider from a folder of release files
    ///
    /// The folder must contain one zip for each platform, all of the same version, and a checksum list that covers
    /// them. Publishing the same files again changes nothing. Publishing different files under an existing version is a
    /// conflict (exit code 3).
    #[command(after_help = help::RELEASE_PROVIDER)]
    Provider {
        /// The provider's source address, `[HOST/]NAMESPACE/TYPE`, as written in `required_providers`. As there, a type
        /// alone means the `hashicorp` namespace
        address: ProviderAddress,
        /// The folder with the `terraform-provider-TYPE_VERSION_OS_ARCH.zip` files and
        /// `terraform-provider-TYPE_VERSION_SHA256SUMS`
        folder: PathBuf,
        /// Verify the `SHA256SUMS.sig` file with this ASCII-armored public key, and store the key with the release
        /// [default: publish as unsigned, with a warning]
        #[arg(long, value_name = "FILE", env = "TOFUMIRROR_SIGNING_KEY")]
        signing_key: Option<PathBuf>,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        strictness: Strictness,
        #[command(flatten)]
        writing: flags::Writing,
    },
    /// Publish your own module from a folder
    ///
    /// Packs the folder into a zip and publishes it. Prints the `oci://` source address to use, unless the module calls
    /// other remote modules. The zip excludes `.git`, `.terraform`, `.tofumirror`, state files, and anything that
    /// `.terraformignore` matches. It also excludes `*.tfvars`, `*.tfplan` and `.env` files, unless a `!` pattern there
    /// includes them.
    #[command(after_help = help::RELEASE_MODULE)]
    Module {
        /// The module's address, `[HOST/]NAMESPACE/NAME/SYSTEM`, such as `acme/network/aws`
        address: ModuleAddress,
        /// The version to publish, such as `1.2.0`
        // Named apart from clap's own `--version`.
        #[arg(value_name = "VERSION", value_parser = Version::parse_module)]
        number: Version,
        /// The module's top-level folder
        folder: PathBuf,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        modules: flags::ModulesTo,
        #[command(flatten)]
        writing: flags::Writing,
    },
}

#[derive(Subcommand)]
pub(crate) enum Install {
    /// Unpack the tofu program from the mirror, after checking its signature
    ///
    /// The release must be signed with the OpenTofu project's key, or with one of the `signing_keys` in the `tofu` block
    /// of the settings file. That block also says which releases `publish` and `export` mirror. The last line on standard
    /// output has the program's SHA-256.
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    #[command(after_help = help::INSTALL, mut_arg("from", |from| from.long_help(help::STORE_ONLY)))]
    Tofu {
        /// A version, or version constraints such as `~> 1.11.0`, of which the newest match is installed [default:
        /// `versions` in the settings file, or any stable version]
        #[arg(value_name = "VERSION", value_parser = Constraints::parse_for_tofu)]
        constraints: Option<Constraints>,
        #[command(flatten)]
        store: FromFlag,
        /// The folder to write the program to
        #[arg(long, short, value_name = "DIR")]
        output: PathBuf,
        /// The platform to install the program for [default: that of this machine]
        #[arg(long, value_name = "OS_ARCH")]
        platform: Option<Platform>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Shim {
    /// Create the shims, and print how to put them on `PATH`
    ///
    /// Each is a link to tofumirror. In a project, it runs its command as `exec` does. Outside a project, and for a
    /// command that installs nothing, it runs the next program of its name on `PATH`. That program can be installed later.
    ///
    /// Names with a version that are on `PATH`, such as `tofu1.12.6`, get a shim too. No other file is replaced.
    #[command(after_help = help::SHIM)]
    Install {
        /// The folder to create them in [default: `tofumirror/shims` in your data folder, such as `~/.local/share`]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        /// Also create a shim with this name, such as `tofu1.12.6` (repeatable) [default: only the names on `PATH`]
        #[arg(long, value_name = "NAME", value_parser = flags::shim_name)]
        name: Vec<String>,
    },
    /// Remove the shims
    ///
    /// Other files in the folder stay. Root modules that were initialised through a shim keep working.
    #[command(after_help = help::SHIM_UNINSTALL, alias = "remove")]
    Uninstall {
        /// The folder that has them [default: the default folder, and every folder on `PATH`]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
}
