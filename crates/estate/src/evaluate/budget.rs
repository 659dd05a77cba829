//! The limits on evaluation, so that no input can make it slow or overflow the stack.

use std::sync::Mutex;

use model::Place;

use super::unknown::Partial;
use super::value::{Extent, Outcome, Value};

/// Nested expressions and references together, which bounds the stack.
const MAX_EVALUATION_DEPTH: usize = 128;
const MAX_VALUE_DEPTH: usize = 64;
/// What one value, and one cause of an unknown value, count for beside the bytes of their text.
const VALUE_SIZE: usize = 16;
const CAUSE_SIZE: usize = 128;
/// The longest string that one step may make, since the budget is charged only afterwards.
pub(super) const MAX_TEXT_LENGTH: usize = 16 << 20;

/// What is left for one module, unit or stack.
pub(crate) struct Budget(Mutex<Left>);

struct Left {
    bytes: usize,
    depth: usize,
}

impl Budget {
    /// `bytes` is the total size of the values that may be computed. Other work is counted as if it were bytes.
    pub(crate) fn new(bytes: usize) -> Self {
        Self(Mutex::new(Left { bytes, depth: MAX_EVALUATION_DEPTH }))
    }

    pub(super) fn exceeded(place: &Place) -> Partial {
        Partial::unknown(place, "it is too large or too deeply nested to evaluate")
    }

    /// `None` if nothing is left afterwards.
    pub(super) fn spend(&self, bytes: usize) -> Option<()> {
        let mut left = self.0.lock().unwrap();
        left.bytes = left.bytes.saturating_sub(bytes);
        (left.bytes > 0).then_some(())
    }

    pub(super) fn has_depth(&self, levels: usize) -> bool {
        self.0.lock().unwrap().depth >= levels
    }

    /// Runs `work` one level deeper, and charges for its value. Fails only if a limit is reached.
    pub(super) fn nested(&self, place: &Place, work: impl FnOnce() -> Outcome) -> Outcome {
        {
            let mut left = self.0.lock().unwrap();
            left.depth = left.depth.checked_sub(1).filter(|_| left.bytes > 0).ok_or_else(|| Self::exceeded(place))?;
        }
        let value = work().unwrap_or_else(Value::Unknown);
        let mut left = self.0.lock().unwrap();
        left.depth += 1;
        let Some(extent) = extent(&value, left.bytes, MAX_VALUE_DEPTH) else {
            left.bytes = 0;
            return Err(Self::exceeded(place));
        };
        left.bytes -= extent.bytes;
        Ok(value)
    }
}

/// `None` as soon as the value turns out to have more than `bytes` or `levels`.
fn extent(value: &Value, bytes: usize, levels: usize) -> Option<Extent> {
    let fits = |extent: &Extent| extent.bytes <= bytes && extent.levels <= levels;
    let own = match value {
        Value::String(text) => text.len(),
        Value::Unknown(it) => it.guesses.iter().map(String::len).sum::<usize>() + it.causes.len() * CAUSE_SIZE,
        Value::Object(members, _) => match members.extent.get() {
            Some(known) => return Some(*known).filter(fits),
            None => members.keys().map(String::len).sum(),
        },
        _ => 0,
    };
    let mut total = Some(Extent { bytes: own + VALUE_SIZE, levels: 1 }).filter(fits)?;
    for child in value.children() {
        let child = extent(child, bytes - total.bytes, levels - 1)?;
        total = Extent { bytes: total.bytes + child.bytes, levels: total.levels.max(child.levels + 1) };
    }
    if let Value::Object(members, _) = value {
        members.extent.get_or_init(|| total);
    }
    Some(total)
}
