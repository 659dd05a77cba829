//! A Terragrunt file's arguments and blocks. An expression is parsed only when its value is needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::syntax::{Entry, Kind, SourceText, Syntax};
use model::{InputError, Place};

use crate::evaluate::{Argument, JsonStrings};

pub struct ConfigFile {
    pub(super) top: Arc<Body>,
}

pub(super) struct Body {
    pub(super) place: Place,
    pub(super) arguments: BTreeMap<String, Arc<Argument>>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Block {
    pub(super) kind: String,
    /// Empty if it has none.
    pub(super) label: String,
    pub(super) body: Arc<Body>,
}

impl ConfigFile {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let is_json = file.rsplit_once('.').is_some_and(|(_, ending)| ending == "json");
        let source = SourceText::new(file, bytes, if is_json { Syntax::Json } else { Syntax::Native })?;
        let place = Place { file: file.to_owned(), line: 1 };
        Ok(Self { top: Arc::new(Body::read(place, source.parse()?.iter(), is_json)?) })
    }
}

impl Body {
    /// JSON does not mark blocks, so with `has_json_blocks` they are recognised by name.
    fn read<'a>(
        place: Place,
        entries: impl Iterator<Item = &'a Entry<'a>>,
        has_json_blocks: bool,
    ) -> Result<Self, InputError> {
        let mut body = Self { place, arguments: BTreeMap::new(), blocks: Vec::new() };
        for entry in entries {
            let is_bare = || entry.value.entries().is_some_and(|inner| inner.iter().any(|it| it.name == "path"));
            let label_count = match (&entry.value.kind, entry.name.as_ref()) {
                (Kind::Block { labels, .. }, _) => labels.len(),
                (_, "locals" | "terraform") if has_json_blocks => 0,
                (_, "include") if has_json_blocks => usize::from(!is_bare()),
                (_, "generate" | "feature") if has_json_blocks => 1,
                (_, name) => {
                    let argument = Argument::of(entry, JsonStrings::Templates)?;
                    body.arguments.insert(name.to_owned(), Arc::new(argument));
                    continue;
                }
            };
            for block in entry.blocks(label_count)? {
                let label = block.labels.first().copied().unwrap_or_default().to_owned();
                let inner = Arc::new(Self::read(block.header.place(), block.entries(), false)?);
                body.blocks.push(Block { kind: entry.name.to_string(), label, body: inner });
            }
        }
        Ok(body)
    }

    pub(super) fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}
