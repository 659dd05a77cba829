//! The functions that read files, and what has been read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use model::Place;

use super::argument::Argument;
use super::expression::Evaluation;
use super::functions;
use super::names::Names;
use super::unknown::Partial;
use super::value::{Outcome, Value};

/// A file that an expression names.
pub struct File {
    /// The name in messages.
    pub shown_as: String,
    /// `None` if there is no such file. The error says why it cannot be read.
    pub text: Option<Result<Arc<str>, String>>,
}

/// Reads and decodes a file once, however many root modules use it.
#[derive(Default)]
pub struct Texts {
    by_name: Mutex<HashMap<String, Arc<str>>>,
    /// For each text of `by_name`, by its address, the value that each function gives for it.
    decoded: Mutex<HashMap<usize, HashMap<String, Outcome>>>,
}

impl Texts {
    /// `name` is the same for all ways to reach the file.
    pub(crate) fn get(
        &self,
        name: &str,
        read: impl FnOnce() -> Option<Result<Vec<u8>, String>>,
    ) -> Option<Result<Arc<str>, String>> {
        let mut by_name = self.by_name.lock().unwrap();
        if let Some(known) = by_name.get(name) {
            return Some(Ok(known.clone()));
        }
        Some(read()?.map(|bytes| {
            let text = Self::decode(&bytes);
            self.decoded.lock().unwrap().insert(text.as_ptr().addr(), HashMap::new());
            by_name.insert(name.to_owned(), text.clone());
            text
        }))
    }

    pub(crate) fn decode(bytes: &[u8]) -> Arc<str> {
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()
    }

    /// `None` unless `text` is that of a file.
    fn decoded(&self, function: &str, text: &Arc<str>, decode: impl FnOnce() -> Outcome) -> Option<Outcome> {
        let mut decoded = self.decoded.lock().unwrap();
        Some(decoded.get_mut(&text.as_ptr().addr())?.entry(function.to_owned()).or_insert_with(decode).clone())
    }
}

/// `open` finds the file at a path. `None` if the call is not about a file.
pub(crate) fn call(
    names: &dyn Names,
    (texts, open): (&Texts, impl Fn(&str) -> File),
    name: &str,
    arguments: &[Value],
    place: &Place,
) -> Option<Outcome> {
    let read = |File { shown_as, text }| match text {
        Some(text) => text.map_err(|reason| Partial::unknown(place, reason)),
        None => Err(Partial::no_file(place, &shown_as)),
    };
    Some(match (name, arguments) {
        ("file", [Value::String(path)]) => read(open(path)).map(Value::String),
        ("fileexists", [Value::String(path)]) => match open(path) {
            File { text: None, .. } => Ok(Value::Bool(false)),
            file => read(file).map(|_| Value::Bool(true)),
        },
        ("templatefile", [Value::String(path), variables]) => {
            let file = open(path);
            let own = Place { file: file.shown_as.clone(), line: 1 };
            read(file).and_then(|text| {
                let template = Argument::template(own, &text);
                let template = template.ok_or_else(|| Partial::unknown(place, "its template is not valid"))?;
                Ok(Evaluation::run(names, &template, variables.object().into_iter().flat_map(Clone::clone).collect()))
            })
        }
        ("yamldecode" | "jsondecode", [Value::String(text)]) => {
            texts.decoded(name, text, || functions::call(name, arguments, place, names.budget()))?
        }
        _ => return None,
    })
}
