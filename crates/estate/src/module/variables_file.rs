//! A `.tfvars` file. It may hold secrets, so no message quotes it.

use std::collections::HashMap;
use std::sync::Arc;

use model::InputError;
use model::syntax::{SourceText, Syntax};

use super::definitions::Definition;
use crate::evaluate::files::Texts;
use crate::evaluate::{Budget, Value};

pub(crate) struct VariablesFile(HashMap<String, Definition>);

impl VariablesFile {
    pub(crate) fn parse(shown_as: &str, bytes: &[u8]) -> Result<Self, InputError> {
        // An object cannot start a file in native syntax, so the name need not be asked.
        let is_json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start().starts_with(b"{");
        let source = SourceText::new(shown_as, bytes, if is_json { Syntax::Json } else { Syntax::Native })?;
        let entries = source.parse().map_err(InputError::without_source_line)?;
        Ok(Self(entries.iter().map(|entry| (entry.name.to_string(), Definition::of_constant(entry))).collect()))
    }

    /// Like [`VariablesFile::parse`], for a file that many root modules may read.
    pub(crate) fn shared(texts: &Texts, shown_as: &str, text: &Arc<str>) -> Result<Arc<Self>, InputError> {
        texts.derive("variables", text, || Self::parse(shown_as, text.as_bytes()))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(crate) fn value(&self, name: &str, budget: &Budget) -> Option<Value> {
        Some(self.0.get(name)?.constant(budget))
    }
}
