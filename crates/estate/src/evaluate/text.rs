//! Joins and chooses between strings, keeping what is known of those that are not wholly known.

use super::unknown::Partial;
use super::value::Value;

const MAX_GUESSES: usize = 16;
/// All the guesses of one value together.
const MAX_GUESSED_LENGTH: usize = 16 << 20;

/// The value of a choice whose condition is unknown.
pub(crate) fn either(condition: &Partial, choices: &[Value]) -> Partial {
    let mut causes = vec![condition.causes[0].clone()];
    let mut guesses = Vec::new();
    for choice in choices {
        match choice {
            Value::Unknown(partial) => {
                causes.extend(partial.causes.iter().cloned());
                guesses.extend(partial.guesses.iter().cloned());
            }
            known => guesses.push(known.text().unwrap_or_else(|| causes[0].placeholder())),
        }
    }
    if guesses.len() > MAX_GUESSES {
        return condition.opaque();
    }
    Partial { causes: causes.into(), guesses: guesses.into(), is_error: condition.is_error }
}

/// Joins the parts of a template. `None` if one of them cannot be a string.
///
/// The guesses are every combination of those of the parts. A part that would make too many is a placeholder instead.
pub(super) fn concatenate(parts: &[Value]) -> Option<Value> {
    let mut unknown: Vec<_> = parts.iter().filter_map(Value::partial).collect();
    if unknown.is_empty() {
        return parts.iter().map(Value::text).collect::<Option<String>>().map(Value::from);
    }
    let longest = |part: &Value| match part {
        Value::Unknown(partial) => partial.guesses.iter().map(String::len).max(),
        known => known.text().map(|text| text.len()),
    };
    let length = parts.iter().map(longest).sum::<Option<usize>>()?;
    let limit = (MAX_GUESSED_LENGTH / length.max(1)).clamp(1, MAX_GUESSES);
    let mut guesses = vec![String::new()];
    for part in parts {
        let ending = match part {
            Value::Unknown(Partial { guesses: endings, .. }) if endings.len() == 1 => endings[0].clone(),
            Value::Unknown(Partial { guesses: endings, .. }) if guesses.len() * endings.len() <= limit => {
                guesses = guesses.iter().flat_map(|start| endings.iter().map(move |end| start.clone() + end)).collect();
                continue;
            }
            Value::Unknown(partial) => partial.causes[0].placeholder(),
            known => known.text()?,
        };
        for guess in &mut guesses {
            guess.push_str(&ending);
        }
    }
    unknown.sort_by_key(|partial| partial.guesses.len() == 1);
    Some(Value::Unknown(Partial {
        causes: unknown.iter().flat_map(|partial| partial.causes.iter().cloned()).collect(),
        guesses: guesses.into(),
        is_error: unknown.iter().any(|partial| partial.is_error),
    }))
}

/// Removes the end of a string, or of what is known of an unknown one.
pub(super) fn without_suffix(value: Value, suffix: &str) -> Value {
    let cut = |text: &str| text.strip_suffix(suffix).unwrap_or(text).to_owned();
    match value {
        Value::String(text) => cut(&text).into(),
        Value::Unknown(it) => Partial { guesses: it.guesses.iter().map(|text| cut(text)).collect(), ..it }.into(),
        other => other,
    }
}
