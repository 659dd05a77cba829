//! What Terragrunt passes to a unit's `init`: its `inputs`, and what its `extra_arguments` blocks add.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use globset::Glob;

use super::scope::Scope;
use crate::evaluate::{Budget, PLACEHOLDER, Partial, Value};

/// Nothing is evaluated before it is asked for.
pub(crate) struct Inputs {
    scope: Arc<Scope>,
    hidden: OnceLock<Box<Self>>,
}

impl Inputs {
    pub(super) fn new(scope: Arc<Scope>) -> Self {
        Self { scope, hidden: OnceLock::new() }
    }

    pub(crate) fn budget(&self) -> Arc<Budget> {
        self.scope.shared_budget()
    }

    pub(crate) fn input(&self, name: &str) -> Option<Value> {
        self.scope.merged_argument("inputs")?.get(name).map(Value::opened)
    }

    /// An environment variable that replaces the user's own.
    pub(crate) fn variable(&self, name: &str) -> Option<Value> {
        let find = |block: &Value| block.get("env_vars")?.get(name);
        self.blocks_for_init().map_or_else(|unknown| Some(unknown.into()), |blocks| blocks.iter().rev().find_map(find))
    }

    /// An unknown part of an argument is a placeholder.
    pub(crate) fn arguments(&self) -> Result<Vec<String>, Partial> {
        let mut arguments = Vec::new();
        for block in self.blocks_for_init()? {
            arguments.extend(texts(block.get("arguments"))?);
            let optional = texts(block.get("optional_var_files"))?;
            if optional.iter().any(|path| Path::new(path).is_relative()) {
                let reason = "Terragrunt looks for a relative path of `optional_var_files` wherever it is started";
                return Err(Partial::unknown(&self.scope.body.place, reason));
            }
            let is_present =
                |path: &String| path.contains(PLACEHOLDER) || self.scope.machine().exists(&self.scope.resolve(path));
            let optional = optional.into_iter().filter(is_present);
            let files = texts(block.get("required_var_files"))?.into_iter().chain(optional);
            arguments.extend(files.map(|path| format!("-var-file={path}")));
        }
        Ok(arguments)
    }

    /// Whether `include_in_copy` names a file that is directly in the unit's folder.
    pub(crate) fn copies_hidden_file(&self, name: &str) -> bool {
        let patterns = self.scope.copy_patterns("include_in_copy").0;
        patterns.iter().filter_map(|pattern| Glob::new(pattern).ok()).any(|glob| glob.compile_matcher().is_match(name))
    }

    /// Whether Terragrunt may pass something else for this variable in another environment. Ask for its value first.
    pub(crate) fn depends_on_environment(&self, name: &str) -> bool {
        let Some(scope) = self.scope.without_environment() else { return false };
        let hidden = self.hidden.get_or_init(|| Box::new(Self::new(scope)));
        let values = [hidden.input(name), hidden.variable(&format!("TF_VAR_{name}"))];
        values.iter().flatten().any(|value| value.first_unknown().is_some())
            || hidden.arguments().ok() != self.arguments().ok()
    }

    /// A block replaces one of the same name in an included file, and takes its position.
    fn blocks_for_init(&self) -> Result<Vec<Value>, Partial> {
        let mut blocks: Vec<(String, Value)> = Vec::new();
        for layer in self.scope.merged() {
            let Some(terraform) = layer.body.blocks("terraform").next() else { continue };
            let in_json = layer.scope.argument(&terraform.body, "extra_arguments");
            let in_json = in_json.iter().filter_map(Value::object).flat_map(Clone::clone);
            let native = terraform.body.blocks("extra_arguments");
            for (label, block) in native.map(|it| (it.label.clone(), layer.scope.section(&it.body))).chain(in_json) {
                match blocks.iter_mut().find(|(earlier, _)| *earlier == label) {
                    Some((_, earlier)) => *earlier = block,
                    None => blocks.push((label, block)),
                }
            }
        }
        let for_init = |(_, block): (String, Value)| {
            let commands = block.get("commands")?;
            let has_init =
                || commands.elements()?.iter().any(|it| it.text().as_deref() == Some("init")).then_some(Ok(block));
            commands.first_unknown().map(|unknown| Err(unknown.opaque())).or_else(has_init)
        };
        blocks.into_iter().filter_map(for_init).collect()
    }
}

fn texts(list: Option<Value>) -> Result<Vec<String>, Partial> {
    let text = |item: &Value| match item {
        Value::Unknown(partial) => match &partial.guesses[..] {
            [only] if !only.starts_with(PLACEHOLDER) => Ok(only.clone()),
            _ => Err(partial.opaque()),
        },
        known => Ok(known.text().unwrap_or_default()),
    };
    match list {
        Some(Value::Unknown(partial)) => Err(partial.opaque()),
        list => list.iter().filter_map(Value::elements).flatten().map(text).collect(),
    }
}
