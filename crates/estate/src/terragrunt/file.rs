//! A Terragrunt file's arguments and blocks. An expression is parsed only when its value is needed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use hcl::edit::expr::Expression;

use super::heredoc;
use model::syntax::{self, Constant, Entry, Kind, SourceText, Syntax};
use model::{InputError, Place};

/// `hcl-rs` takes quadratic time over an object's keys.
const MAX_EXPRESSION_LENGTH: usize = 128 << 10;
/// Wraps a template that was made into a heredoc, and removes the [`TEMPLATE_END`] that this added.
pub(super) const TEMPLATE_FUNCTION: &str = "tofumirror_template";
/// A heredoc always ends with a line break. The dot keeps a strip marker from removing that.
pub(super) const TEMPLATE_END: &str = ".\n";
const HEREDOC_MARKER: &str = "TOFUMIRROR_END_OF_TEMPLATE";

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

pub(super) struct Argument {
    pub(super) place: Place,
    /// In native syntax, whatever the file's syntax is.
    text: String,
    parsed: OnceLock<Option<Expression>>,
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
                    let argument = Argument::new(entry.place(), native_text(&entry.value)?);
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

impl Argument {
    fn new(place: Place, text: String) -> Self {
        Self { place, text, parsed: OnceLock::new() }
    }

    /// The text of a file for `templatefile`.
    pub(super) fn template(place: Place, text: &str) -> Option<Self> {
        Some(Self::new(place, template_expression(text)?))
    }

    /// `None` if it is too long, or if `hcl-rs` rejects it.
    pub(super) fn expression(&self) -> Option<&Expression> {
        let parse = || (self.text.len() <= MAX_EXPRESSION_LENGTH).then(|| heredoc::parse_expression(&self.text))?;
        self.parsed.get_or_init(parse).as_ref()
    }
}

/// An expression whose value is that of the template. Our own parser checks it, because that limits the nesting.
fn template_expression(template: &str) -> Option<String> {
    let heredoc = format!("<<{HEREDOC_MARKER}\n{template}{TEMPLATE_END}{HEREDOC_MARKER}\n");
    let source = SourceText::new("", format!("template = {heredoc}").as_bytes(), Syntax::Native).ok()?;
    (source.parse().ok()?.len() == 1).then(|| format!("{TEMPLATE_FUNCTION}({})", heredoc.replace("\r\n", "\n")))
}

fn native_text(value: &syntax::Value<'_>) -> Result<String, InputError> {
    if let Some(text) = value.native_text() {
        return Ok(text.to_owned());
    }
    let string = |text: &str| {
        // A lone interpolation keeps the type of its value.
        let quoted = format!("\"{text}\"");
        let is_one_line = SourceText::new("", format!("a = {quoted}").as_bytes(), Syntax::Native).is_ok_and(|source| {
            source.parse().is_ok_and(|entries| entries.len() == 1 && entries[0].value.text() == quoted)
        });
        let native = if is_one_line && !text.contains('\\') { Some(quoted) } else { template_expression(text) };
        native.ok_or_else(|| value.error("this string is not a valid template; write a literal `${` as `$${`"))
    };
    Ok(match &value.kind {
        Kind::List(items) => format!("[{}]", items.iter().map(native_text).collect::<Result<Vec<_>, _>>()?.join(",")),
        Kind::Object(entries) => {
            let member = |entry: &Entry<'_>| Ok(format!("({}) = {}", string(&entry.name)?, native_text(&entry.value)?));
            format!("{{{}}}", entries.iter().map(member).collect::<Result<Vec<_>, InputError>>()?.join(","))
        }
        Kind::Constant(Constant::String(text)) => string(text)?,
        _ => value.constant().and_then(Constant::into_text).unwrap_or_else(|| "null".to_owned()),
    })
}
