//! The limits on evaluation, so that no input can make it slow or overflow the stack.

use std::sync::Mutex;

use model::Place;

use super::unknown::Partial;
use super::value::{Outcome, Value};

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
        if charge(&value, &mut left.bytes, 0).is_none() {
            left.bytes = 0;
            return Err(Self::exceeded(place));
        }
        Ok(value)
    }
}

/// Takes the value's size from `bytes`. `None` if that runs out, or if the value is nested too deeply.
fn charge(value: &Value, bytes: &mut usize, depth: usize) -> Option<()> {
    let own = match value {
        Value::String(text) => text.len(),
        Value::Unknown(it) => it.guesses.iter().map(String::len).sum::<usize>() + it.causes.len() * CAUSE_SIZE,
        Value::Object(members, _) => members.keys().map(String::len).sum(),
        _ => 0,
    };
    *bytes = bytes.checked_sub(own + VALUE_SIZE).filter(|_| depth < MAX_VALUE_DEPTH)?;
    value.children().try_for_each(|child| charge(child, bytes, depth + 1))
}
