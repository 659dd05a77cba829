//! What a search or a module's files show that the user may not intend.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// It starts with its file and line.
    InModule(String),
    /// A configuration file whose extension is not in lower case, so tofu does not read it.
    UpperCaseExtension(PathBuf),
    /// A settings file that is in the tree of the argument `top`.
    SettingsFile { top: PathBuf, file: PathBuf },
    /// A unit's folder that is not read as a root module. `role` completes "because".
    UnitNotRun { folder: PathBuf, role: &'static str },
}
