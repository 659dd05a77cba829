//! The files in which version managers pin a folder's program.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use model::Program;
use toml::de::DeTable;

use crate::folders::files::read_input;

/// Those of tenv, tfenv, tofuenv and tfswitch, which are for one program each.
const OF_ONE: [(&str, Program); 4] = [
    (".opentofu-version", Program::Tofu),
    (".terraform-version", Program::Terraform),
    (".tfswitchrc", Program::Terraform),
    (".tfswitch.toml", Program::Terraform),
];
/// Those of asdf and mise, which list tools.
const OF_MANY: [&str; 3] = [".tool-versions", "mise.toml", ".mise.toml"];

/// Each folder is looked at once.
#[derive(Default)]
pub(super) struct VersionFiles(HashMap<PathBuf, Option<(Program, PathBuf)>>);

impl VersionFiles {
    /// The program that is pinned in the folder or nearest above it, and the file that pins it. If both are, it is tofu.
    pub(super) fn nearest(&mut self, folder: &Path) -> Option<(Program, PathBuf)> {
        folder.ancestors().find_map(|above| self.0.entry(above.to_owned()).or_insert_with(|| pinned_in(above)).clone())
    }
}

fn pinned_in(folder: &Path) -> Option<(Program, PathBuf)> {
    let of_one = OF_ONE.into_iter().map(|(name, program)| (program, folder.join(name)));
    let of_many = OF_MANY.into_iter().map(|name| folder.join(name)).filter_map(|file| Some((listed_in(&file)?, file)));
    of_one.filter(|(_, file)| file.is_file()).chain(of_many).min()
}

fn listed_in(file: &Path) -> Option<Program> {
    let bytes = read_input(Some(file).filter(|file| file.is_file())?).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_none() {
        return text.lines().filter_map(|line| program_of_tool(line.split_whitespace().next()?)).min();
    }
    let document = DeTable::parse(text).ok()?;
    let tools = document.get_ref().get("tools")?.get_ref().as_table()?;
    tools.keys().filter_map(|tool| program_of_tool(tool.get_ref())).min()
}

/// mise allows a backend before the name, as in `aqua:hashicorp/terraform`.
fn program_of_tool(name: &str) -> Option<Program> {
    match name.rsplit([':', '/']).next()? {
        "opentofu" | "tofu" => Some(Program::Tofu),
        "terraform" => Some(Program::Terraform),
        _ => None,
    }
}
