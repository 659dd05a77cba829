//! One `init`, as its command line and its environment describe it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use estate::InitArguments;
use logins::Environment;
use model::{LockFile, Platform, Program, ProviderAddress, Version};

use package::UnpackedProvider;

use crate::resolve::Purpose;

pub struct InitCommand {
    program: Program,
    /// The root module's, after `-chdir`.
    pub folder: PathBuf,
    /// The arguments are in `TF_CLI_ARGS`.
    pub environment: Environment,
    pub(super) arguments: InitArguments,
    /// Whether the program is a wrapper that may change what this says.
    pub may_differ: bool,
}

impl InitCommand {
    /// A variable, and the seconds that `exec` sets unless the user has. tofu's 10 would end before our retries do.
    pub const TIMEOUT: (&str, u32) = ("TF_REGISTRY_CLIENT_TIMEOUT", 600);

    pub fn new(program: Program, folder: PathBuf, environment: Environment) -> Self {
        let arguments = InitArguments::in_environment(|name| environment.text(name).map(str::to_owned));
        Self { program, folder, environment, arguments, may_differ: false }
    }

    pub fn program(&self) -> Program {
        self.program
    }

    pub fn upgrades(&self) -> bool {
        self.arguments.upgrades
    }

    pub(crate) fn purpose(&self) -> Purpose {
        Purpose::Init { program: self.program, upgrade: self.arguments.upgrades }
    }

    /// Whether it is told to take providers from somewhere other than its installation methods.
    pub(super) fn has_own_providers(&self) -> bool {
        self.arguments.has_plugin_folder || self.environment.text("TF_REATTACH_PROVIDERS").is_some()
    }

    /// Whether it keeps modules from an earlier `init`, which may differ from the mirror's.
    pub(super) fn keeps_modules(&self) -> bool {
        (self.arguments.keeps_modules || !self.arguments.upgrades)
            && self.data_folder().join("modules/modules.json").exists()
    }

    /// How long it waits for an answer from a registry.
    pub(super) fn request_timeout(&self) -> Duration {
        let seconds = self.environment.text(Self::TIMEOUT.0).and_then(|text| text.parse::<u32>().ok());
        Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(Self::TIMEOUT.1).into())
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.folder.join(LockFile::NAME)
    }

    pub(super) fn data_folder(&self) -> PathBuf {
        data_folder(&self.folder, &self.environment)
    }

    pub(super) fn has_installed(&self, address: &ProviderAddress, version: &Version) -> bool {
        UnpackedProvider::read(&self.package_folder(address, version), &address.file_stem()).is_ok()
    }

    /// The providers that earlier runs have installed anything of.
    pub(super) fn installed(&self) -> impl Iterator<Item = (ProviderAddress, Version)> + use<> {
        let packages = estate::providers_in(&self.data_folder().join("providers")).into_iter();
        packages.filter_map(|(address, version)| Some((address, version.parse().ok()?)))
    }

    /// Where it installs this version for this machine.
    pub(super) fn package_folder(&self, address: &ProviderAddress, version: &Version) -> PathBuf {
        self.data_folder().join(format!("providers/{address}/{version}/{}", Platform::current()))
    }
}

/// That of the root module in `folder`.
pub(super) fn data_folder(folder: &Path, environment: &Environment) -> PathBuf {
    folder.join(environment.path("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()))
}
