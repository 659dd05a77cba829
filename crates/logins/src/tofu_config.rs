//! Finds and reads tofu's CLI configuration.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use estate::{folder_entries, read_input};
use model::{CliConfig, Program};

use crate::environment::{Environment, System};
use crate::error::Error;

pub(crate) struct TofuConfig {
    pub(crate) merged: CliConfig,
    /// The folder of the file with `oci_default_credentials`, which its paths are relative to.
    pub(crate) defaults_folder: PathBuf,
    /// A file may be a pipe, which can be read only once.
    contents: HashMap<PathBuf, Vec<u8>>,
}

impl TofuConfig {
    pub(crate) fn load(environment: &Environment, warn: &dyn Fn(String)) -> Result<Self, Error> {
        let mut config =
            Self { merged: CliConfig::default(), defaults_folder: PathBuf::new(), contents: HashMap::new() };
        for file in files(Program::Tofu, environment, warn) {
            let content = config.contents.entry(file.clone()).or_insert(read_input(&file)?);
            let parsed = CliConfig::parse(&file.display().to_string(), content)?;
            if parsed.oci_defaults.is_some() {
                config.defaults_folder = file.parent().map(Path::to_owned).unwrap_or_default();
            }
            config.merged.merge(parsed);
        }
        let token = |(name, value): (&str, &str)| Some((model::token_variable_host(name)?, value.to_owned()));
        config.merged.tokens.extend(environment.all().filter(|(_, value)| !value.is_empty()).filter_map(token));
        Ok(config)
    }

    pub(crate) fn files_for(
        &self,
        program: Program,
        environment: &Environment,
        warn: &dyn Fn(String),
    ) -> Result<Vec<(PathBuf, Vec<u8>)>, Error> {
        let read = |file: PathBuf| {
            let content = self.contents.get(&file).cloned().map_or_else(|| read_input(&file), Ok)?;
            Ok((std::path::absolute(file).map_err(estate::Error::from)?, content))
        };
        files(program, environment, warn).into_iter().map(read).collect()
    }
}

fn files(program: Program, environment: &Environment, warn: &dyn Fn(String)) -> Vec<PathBuf> {
    // As in tofu, when a file is named, the folder of additional files is not read.
    if let Some(file) = environment.path("TF_CLI_CONFIG_FILE").or_else(|| environment.path("TERRAFORM_CONFIG")) {
        if file.exists() {
            return vec![file];
        }
        warn(format!("the CLI configuration file `{}` does not exist", file.display()));
        return Vec::new();
    }
    let xdg = environment.tofu_folder("XDG_CONFIG_HOME").filter(|_| program == Program::Tofu);
    let main = if environment.system == System::Windows {
        [(environment.path("APPDATA"), "tofu.rc"), (environment.path("APPDATA"), "terraform.rc"), (None, "")]
    } else {
        [(environment.home(), ".tofurc"), (environment.home(), ".terraformrc"), (xdg.clone(), "tofurc")]
    };
    // The first name is only tofu's.
    let main = main
        .into_iter()
        .skip(usize::from(program == Program::Terraform))
        .filter_map(|(folder, name)| Some(folder?.join(name)))
        .find(|file| file.is_file());
    let folder = environment.terraform_folder().filter(|folder| folder.is_dir()).or(xdg);
    let further = folder.and_then(|folder| folder_entries(&folder).ok()).unwrap_or_default();
    let further = further.into_iter().filter(|(name, _)| [".tfrc", ".tfrc.json"].iter().any(|end| name.ends_with(end)));
    main.into_iter().chain(further.map(|(_, file)| file)).collect()
}
