//! Evaluates an expression that `hcl-rs` has parsed.
//!
//! The crate's own evaluator gets the operators. It cannot be given the rest: it has no unknown values, needs every
//! variable in advance, and its functions cannot know which file calls them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hcl::edit::expr::{BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, ObjectKey, TraversalOperator};
use hcl::edit::expr::{UnaryOp, UnaryOperator};
use hcl::edit::template::{Directive, Element, ForDirective, IfDirective, Strip};
use hcl::edit::{Decorated, Ident};
use hcl::eval::Evaluate;

use super::file::{Argument, TEMPLATE_END, TEMPLATE_FUNCTION};
use super::value::{Partial, Value};
use model::Place;
use model::excerpt;

/// How many bytes of values one unit may compute.
const MAX_WORK: usize = 64 << 20;
/// Nested expressions and references together, which bounds the stack.
const MAX_DEPTH: usize = 128;

type Outcome = Result<Value, Partial>;

/// What is left for one unit or stack.
pub(super) struct Budget(Mutex<(usize, usize)>);

/// The variables and functions of the file that an expression is in.
pub(super) trait Names {
    fn variable(&self, name: &str, place: &Place) -> Outcome;
    /// No argument is unknown or lazy, although a value inside one may be.
    fn call(&self, name: &str, arguments: &[Value], place: &Place) -> Outcome;
    fn budget(&self) -> &Budget;
}

pub(super) struct Evaluation<'a> {
    names: &'a dyn Names,
    place: &'a Place,
    /// The variables of `for` and of a template file, innermost last.
    bound: Vec<(String, Value)>,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self(Mutex::new((MAX_WORK, MAX_DEPTH)))
    }

    fn nested(&self, place: &Place, work: impl FnOnce() -> Outcome) -> Outcome {
        let exceeded = || Partial::unknown(place, "it is too large or too deeply nested to evaluate");
        {
            let (bytes, depth) = &mut *self.0.lock().unwrap();
            *depth = depth.checked_sub(1).filter(|_| *bytes > 0).ok_or_else(exceeded)?;
        }
        let value = work().unwrap_or_else(Value::Unknown);
        let (bytes, depth) = &mut *self.0.lock().unwrap();
        *depth += 1;
        if value.charge(bytes, 0).is_none() {
            *bytes = 0;
            return Err(exceeded());
        }
        Ok(value)
    }
}

impl<'a> Evaluation<'a> {
    pub(super) fn run(names: &'a dyn Names, argument: &'a Argument, bound: Vec<(String, Value)>) -> Value {
        let place = &argument.place;
        match argument.expression() {
            Some(expression) => Self { names, place, bound }.value(expression),
            None => Partial::unknown(place, "its expression is too long, or has syntax that is not supported").into(),
        }
    }

    fn value(&mut self, expression: &Expression) -> Value {
        let (names, place) = (self.names, self.place);
        names.budget().nested(place, || self.evaluate(expression)).unwrap_or_else(Value::Unknown)
    }

    /// A value that the rest of the expression cannot do without.
    fn known(&mut self, expression: &Expression) -> Outcome {
        match self.value(expression) {
            Value::Unknown(partial) => Err(partial.opaque()),
            value => Ok(value.opened()),
        }
    }

    fn converted<T>(&mut self, expression: &Expression, convert: fn(&Value) -> Option<T>) -> Result<T, Partial> {
        convert(&self.known(expression)?).ok_or_else(|| self.wrong_type())
    }

    fn wrong_type(&self) -> Partial {
        Partial::error(self.place, "a value has the wrong type")
    }

    fn evaluate(&mut self, expression: &Expression) -> Outcome {
        Ok(match expression {
            Expression::Null(_) => Value::Null,
            Expression::Bool(value) => Value::Bool(*value.value()),
            Expression::Number(number) => Value::Number(*number.value()),
            Expression::String(text) => text.value().as_str().into(),
            Expression::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Expression::Object(members) => {
                let member = |(key, value): (&ObjectKey, &hcl::edit::expr::ObjectValue)| {
                    let name = match key {
                        ObjectKey::Ident(name) => name.to_string(),
                        ObjectKey::Expression(key) => self.converted(key, Value::text)?,
                    };
                    Ok((name, self.value(value.expr())))
                };
                members.iter().map(member).collect::<Outcome>()?
            }
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => self.value(&only.expr),
                _ => self.template(template.iter(), Strip::None, Strip::None)?,
            },
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter(), Strip::None, Strip::None)?,
            Expression::Parenthesis(parenthesis) => self.value(parenthesis.inner()),
            Expression::Variable(name) => match self.bound.iter().rfind(|(bound, _)| bound == name.as_str()) {
                Some((_, value)) => value.clone(),
                None => self.names.variable(name, self.place)?,
            },
            Expression::Conditional(choice) => match self.converted(&choice.cond_expr, Value::bool) {
                Ok(is_true) => self.value(if is_true { &choice.true_expr } else { &choice.false_expr }),
                Err(condition) => {
                    condition.either(&[self.value(&choice.true_expr), self.value(&choice.false_expr)]).into()
                }
            },
            Expression::FuncCall(call) => self.call(call)?,
            Expression::Traversal(traversal) => {
                let start = self.value(&traversal.expr);
                self.traverse(start, &traversal.operators)?
            }
            Expression::UnaryOp(operation) => self.unary(operation)?,
            Expression::BinaryOp(operation) => self.binary(operation)?,
            Expression::ForExpr(each) => self.for_expression(each)?,
        })
    }

    fn call(&mut self, call: &FuncCall) -> Outcome {
        let name = call.name.name.as_str();
        if matches!(name, "try" | "can") {
            let found = call.args.iter().map(|it| self.value(it)).find(|it| it.partial().is_none_or(|it| !it.is_error));
            return match (name, found) {
                ("try", found) => found.ok_or_else(|| Partial::error(self.place, "every argument of `try` fails")),
                (_, Some(Value::Unknown(partial))) => Err(partial.opaque()),
                (_, found) => Ok(Value::Bool(found.is_some())),
            };
        }
        if let (TEMPLATE_FUNCTION, Some(template)) = (name, call.args.get(0)) {
            return Ok(self
                .value(template)
                .map_text(|text| text.strip_suffix(TEMPLATE_END).unwrap_or(text).to_owned()));
        }
        let mut arguments = call.args.iter().map(|argument| self.known(argument)).collect::<Result<Vec<_>, _>>()?;
        if call.args.expand_final() {
            let last = arguments.pop().unwrap_or(Value::Null);
            for item in last.list().ok_or_else(|| self.wrong_type())? {
                arguments.push(item.partial().map_or_else(|| Ok(item.clone().opened()), |it| Err(it.opaque()))?);
            }
        }
        self.names.call(name, &arguments, self.place)
    }

    fn traverse(&mut self, mut value: Value, operators: &[Decorated<TraversalOperator>]) -> Outcome {
        for (position, operator) in operators.iter().enumerate() {
            let (key, is_written) = match operator.value() {
                TraversalOperator::GetAttr(name) => (name.to_string(), true),
                TraversalOperator::LegacyIndex(index) => (index.value().to_string(), true),
                TraversalOperator::Index(index) => (self.converted(index, Value::text)?, false),
                TraversalOperator::FullSplat(_) if value.list().is_some() => {
                    let items = value.list().into_iter().flatten();
                    return items.map(|item| self.traverse(item.clone(), &operators[position + 1..])).collect();
                }
                _ => {
                    let unsupported = || Partial::unknown(self.place, "this splat expression is not supported");
                    return Err(value.partial().map_or_else(unsupported, Partial::opaque));
                }
            };
            // A computed key may be a secret.
            let shown = if is_written { format!("`{}`", excerpt(&key)) } else { "an index or key".to_owned() };
            value = value.get(&key).ok_or_else(|| Partial::error(self.place, format!("{shown} is not defined")))?;
        }
        Ok(value)
    }

    fn unary(&mut self, operation: &UnaryOp) -> Outcome {
        Ok(match operation.operator.value() {
            UnaryOperator::Not => Value::Bool(!self.converted(&operation.expr, Value::bool)?),
            UnaryOperator::Neg => Value::Number(-self.converted(&operation.expr, Value::number)?),
        })
    }

    fn binary(&mut self, BinaryOp { lhs_expr, operator, rhs_expr, .. }: &BinaryOp) -> Outcome {
        let operator = *operator.value();
        let operands: [hcl::Expression; 2] = match operator {
            BinaryOperator::And | BinaryOperator::Or => {
                let decisive = operator == BinaryOperator::Or;
                return match (self.converted(lhs_expr, Value::bool), self.converted(rhs_expr, Value::bool)) {
                    (Ok(one), _) | (_, Ok(one)) if one == decisive => Ok(Value::Bool(decisive)),
                    (left, right) => left.and(right).map(Value::Bool),
                };
            }
            BinaryOperator::Eq | BinaryOperator::NotEq => {
                let mut unknown = Vec::new();
                let (left, right) =
                    (self.known(lhs_expr)?.to_json(&mut unknown), self.known(rhs_expr)?.to_json(&mut unknown));
                return unknown.pop().map_or(Ok(Value::Bool((left == right) == (operator == BinaryOperator::Eq))), Err);
            }
            _ => {
                let numbers = [self.converted(lhs_expr, Value::number)?, self.converted(rhs_expr, Value::number)?];
                // `hcl-rs` panics on an overflow and on division by zero.
                let is_small =
                    numbers.iter().all(|it| it.as_f64().is_some_and(|it| it == 0.0 || (1e-9..2e9).contains(&it.abs())));
                let divides = matches!(operator, BinaryOperator::Div | BinaryOperator::Mod);
                if !is_small || (divides && numbers[1].as_f64() == Some(0.0)) {
                    return Err(Partial::unknown(self.place, "it divides by zero or has a very large number"));
                }
                numbers.map(hcl::Expression::Number)
            }
        };
        let [left, right] = operands;
        match hcl::expr::BinaryOp::new(left, operator, right).evaluate(&hcl::eval::Context::new()) {
            Ok(hcl::Value::Bool(value)) => Ok(Value::Bool(value)),
            Ok(hcl::Value::Number(number)) => Ok(Value::Number(number)),
            _ => Err(self.wrong_type()),
        }
    }

    /// Calls `body` with the variables of a `for` bound to each pair.
    fn for_each(
        &mut self,
        (key, value): (Option<&Decorated<Ident>>, &Decorated<Ident>),
        pairs: Vec<(Value, Value)>,
        mut body: impl FnMut(&mut Self) -> Result<(), Partial>,
    ) -> Result<(), Partial> {
        let outer = self.bound.len();
        pairs.into_iter().try_for_each(|pair| {
            self.bound.extend(key.map(|name| (name.to_string(), pair.0)));
            self.bound.push((value.to_string(), pair.1));
            let (names, place) = (self.names, self.place);
            let outcome = names.budget().nested(place, || Ok(Value::Null)).and_then(|_| body(self));
            self.bound.truncate(outer);
            outcome
        })
    }

    fn pairs(&mut self, collection: &Expression) -> Result<Vec<(Value, Value)>, Partial> {
        match self.known(collection)? {
            Value::List(items) => Ok((0_u64..).map(|it| Value::Number(it.into())).zip(items.iter().cloned()).collect()),
            Value::Object(members) => Ok(members.iter().map(|(key, it)| (key.as_str().into(), it.clone())).collect()),
            _ => Err(self.wrong_type()),
        }
    }

    fn for_expression(&mut self, each: &ForExpr) -> Outcome {
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let pairs = self.pairs(&each.intro.collection_expr)?;
        self.for_each((each.intro.key_var.as_ref(), &each.intro.value_var), pairs, |this| {
            if each.cond.as_ref().map_or(Ok(true), |condition| this.converted(&condition.expr, Value::bool))? {
                let list = match &each.key_expr {
                    Some(key) => groups.entry(this.converted(key, Value::text)?).or_default(),
                    None => &mut items,
                };
                list.push(this.value(&each.value_expr));
            }
            Ok(())
        })?;
        let member = |(key, mut values): (String, Vec<Value>)| {
            (key, if each.grouping { values.into_iter().collect() } else { values.swap_remove(0) })
        };
        Ok(if each.key_expr.is_some() { groups.into_iter().map(member).collect() } else { items.into_iter().collect() })
    }

    /// `before` and `after` are the strip markers of the directive that the elements are in.
    fn template<'e>(&mut self, elements: impl Iterator<Item = &'e Element>, before: Strip, after: Strip) -> Outcome {
        let elements: Vec<_> = elements.collect();
        let mut parts = Vec::new();
        for (position, element) in elements.iter().enumerate() {
            parts.push(match element {
                Element::Literal(text) => {
                    let before = position.checked_sub(1).map_or(before, |previous| markers(elements[previous]).1);
                    stripped(text, before, elements.get(position + 1).map_or(after, |next| markers(next).0)).into()
                }
                Element::Interpolation(part) => self.value(&part.expr),
                Element::Directive(directive) => {
                    let (names, place) = (self.names, self.place);
                    names.budget().nested(place, || match &**directive {
                        Directive::If(choice) => self.if_directive(choice),
                        Directive::For(each) => self.for_directive(each),
                    })?
                }
            });
        }
        Value::concatenate(&parts).ok_or_else(|| self.wrong_type())
    }

    fn if_directive(&mut self, IfDirective { if_expr, else_expr, endif_expr, .. }: &IfDirective) -> Outcome {
        let condition = self.converted(&if_expr.cond_expr, Value::bool);
        let mut branch = |is_true| match (is_true, else_expr) {
            (true, _) => {
                let end = else_expr.as_ref().map_or(endif_expr.strip, |it| it.strip);
                self.template(if_expr.template.iter(), if_expr.strip, end)
            }
            (false, Some(other)) => self.template(other.template.iter(), other.strip, endif_expr.strip),
            (false, None) => Ok("".into()),
        };
        match condition {
            Ok(is_true) => branch(is_true),
            Err(condition) => Ok(condition.either(&[branch(true)?, branch(false)?]).into()),
        }
    }

    /// Over an unknown collection, the guesses are one element and none.
    fn for_directive(&mut self, ForDirective { for_expr: each, endfor_expr, .. }: &ForDirective) -> Outcome {
        let (pairs, mut parts) = (self.pairs(&each.collection_expr), Vec::new());
        let known = pairs.clone().unwrap_or_else(|unknown| vec![(unknown.clone().into(), unknown.into())]);
        self.for_each((each.key_var.as_ref(), &each.value_var), known, |this| {
            let (names, place) = (this.names, this.place);
            let body = || this.template(each.template.iter(), each.strip, endfor_expr.strip);
            names.budget().nested(place, body).map(|part| parts.push(part))
        })?;
        let text = Value::concatenate(&parts).ok_or_else(|| self.wrong_type())?;
        Ok(pairs.map_or_else(|unknown| unknown.either(&[text.clone(), "".into()]).into(), |_| text.clone()))
    }
}

/// The strip markers of the first and of the last `${…}` or `%{…}` of an element.
fn markers(element: &Element) -> (Strip, Strip) {
    match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(part) => (part.strip, part.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(each) => (each.for_expr.strip, each.endfor_expr.strip),
        },
    }
}

/// HCL reads a template line by line, so a strip marker reaches only the line next to it.
fn stripped(mut text: &str, before: Strip, after: Strip) -> &str {
    if before.strip_end() {
        let line = text.split_inclusive('\n').next().unwrap_or_default();
        text = &text[line.len() - line.trim_start().len()..];
    }
    if after.strip_start() {
        let line = text.split_inclusive('\n').next_back().unwrap_or_default();
        text = &text[..text.len() - line.len() + line.trim_end().len()];
    }
    text
}
