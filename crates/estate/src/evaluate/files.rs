//! The functions that read files, and what has been read.

use std::any::Any;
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

impl File {
    pub(crate) fn into_text(self, place: &Place) -> Result<Arc<str>, Partial> {
        let text = self.text.ok_or_else(|| Partial::no_file(place, &self.shown_as))?;
        text.map_err(|reason| Partial::unknown(place, reason))
    }
}

/// Below this length, making something of a text again is as cheap as looking it up.
const MIN_REMEMBERED_LENGTH: usize = 1 << 10;
const MAX_REMEMBERED: usize = 32;

/// Reads and parses a file once, however many root modules use it.
#[derive(Default)]
pub struct Texts {
    by_name: Mutex<HashMap<String, Arc<str>>>,
    /// The one that was used last is at the end.
    remembered: Mutex<Vec<Remembered>>,
}

/// What was made of a text. It is found by the text itself, since that may come from a template.
struct Remembered {
    purpose: String,
    text: Arc<str>,
    result: Arc<dyn Any + Send + Sync>,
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
        Some(read()?.map(|bytes| by_name.entry(name.to_owned()).or_insert(Self::decode(&bytes)).clone()))
    }

    pub(crate) fn decode(bytes: &[u8]) -> Arc<str> {
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()
    }

    /// The result of `make`, which depends only on `purpose` and `text`.
    pub(crate) fn derive<T: Any + Send + Sync, E>(
        &self,
        purpose: &str,
        text: &Arc<str>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        if text.len() < MIN_REMEMBERED_LENGTH {
            return make().map(Arc::new);
        }
        let is_it = |it: &Remembered| it.purpose == purpose && (Arc::ptr_eq(&it.text, text) || it.text == *text);
        let known = self.remembered.lock().unwrap().extract_if(.., |it| is_it(it)).next();
        let result = known.and_then(|it| it.result.downcast().ok()).map_or_else(|| make().map(Arc::new), Ok)?;
        let mut remembered = self.remembered.lock().unwrap();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.remove(0);
        }
        remembered.push(Remembered { purpose: purpose.to_owned(), text: text.clone(), result: result.clone() });
        Ok(result)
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
    let read = |file: File| file.into_text(place);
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
                let invalid = || Partial::unknown(place, "its template is not valid");
                let template = texts.derive(name, &text, || Argument::template(own, &text).ok_or_else(invalid))?;
                Ok(Evaluation::run(names, &template, variables.object().into_iter().flat_map(Clone::clone).collect()))
            })
        }
        ("yamldecode" | "jsondecode", [Value::String(text)]) => texts
            .derive(name, text, || functions::call(name, arguments, place, names.budget()))
            .map(Arc::unwrap_or_clone),
        _ => return None,
    })
}
