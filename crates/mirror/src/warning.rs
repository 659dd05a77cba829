//! Warnings. What the user can do about one may depend on a flag, so that part is a value which `cli` puts into words.

use model::Program;

use crate::error::Gap;

#[derive(Clone, Debug)]
pub struct Warning {
    pub text: String,
    pub advice: Option<Advice>,
}

#[derive(Clone, Debug)]
pub enum Advice {
    /// Close this gap.
    Gap(Box<Gap>),
    /// Name a settings file that was not found by itself.
    NameSettings,
    /// Name a settings file that belongs to another user.
    TrustSettings,
    /// Mirror only for the one program that is in use.
    OnlyOwnProgram,
    /// Name the platforms to mirror.
    AddPlatforms,
    /// Give a variable the value that `init` will get.
    SetVariable,
    /// Read a file of variables that `init` may be given.
    PassVariablesFile,
    /// Name the test directory that `init` will get.
    NameTestFolder,
    /// Turn on the mirroring of modules.
    MirrorModules,
    /// Mirror a module that could not be read.
    PublishModule,
    /// Check against a store instead of a set, to read the modules.
    CheckStoreForModules,
    /// Check against a store instead of a set, to learn a ref's commit.
    CheckStoreForCommit,
    /// Update a lock file. The program is given if the command has to name it.
    Lock(Option<Program>),
    /// Name the program that wrote a lock file, or migrate the file.
    Migrate { writer: Program, lock_for: Option<Program> },
    /// Remove a lock entry in spite of a doubt.
    RemoveUnused,
    /// Delete what is denied from the store.
    PruneDenied,
    /// Use a cache folder that can be written to.
    OtherCache,
    /// Bring back a registry that does not answer.
    RestoreRegistry,
    /// Run a server for the modules, which tofu has no mirror setting for.
    ServeModules,
    /// Sign the bundle that is exported.
    SignBundle,
    /// Write `tofumirror.lock`, or add to it.
    LockProject,
    /// Lock the whole project, rather than a part of it.
    LockFromTop,
    /// Export a rewound branch so that it becomes the newest.
    ExportRewoundBranch,
}

impl Warning {
    pub fn new(text: impl Into<String>, advice: Advice) -> Self {
        Self { text: text.into(), advice: Some(advice) }
    }

    /// The same warning about `subject`.
    pub fn about(&self, subject: &str) -> Self {
        Self { text: format!("{subject}: {}", self.text), advice: self.advice.clone() }
    }
}

impl From<&Gap> for Warning {
    fn from(gap: &Gap) -> Self {
        Self::new(gap.to_string(), Advice::Gap(Box::new(gap.clone())))
    }
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self { text, advice: None }
    }
}

impl From<&str> for Warning {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Warning {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}
