//! Evaluates an expression that `hcl-rs` has parsed.
//!
//! That crate's own evaluator has no unknown values, needs every variable in advance, and cannot tell a function which
//! file calls it.

mod templates;

use hcl::edit::Decorated;
use hcl::edit::expr::{BinaryOp, BinaryOperator, Conditional, Expression, FuncCall, Object, ObjectKey};
use hcl::edit::expr::{Traversal, TraversalOperator, UnaryOp, UnaryOperator};
use hcl::edit::template::Element;
use model::{Place, excerpt};

use super::argument::{Argument, TEMPLATE_END, TEMPLATE_FUNCTION};
use super::budget::Budget;
use super::convert::{Conversion, equals, surely_unify, survives_any_type, unify};
use super::names::{Constants, Names};
use super::number::Number;
use super::text::{either, without_suffix};
use super::unknown::Partial;
use super::value::{Outcome, Typing, Value};
use super::{collections, functions};

pub(crate) struct Evaluation<'a> {
    names: &'a dyn Names,
    place: &'a Place,
    /// The variables of `for` and of a template file, innermost last.
    bound: Vec<(String, Value)>,
    /// A part that failed, or else one that may have. In HCL it fails the whole, even if its value is not used.
    fault: Option<Partial>,
    /// Whether a failure would change the result, as in `try`. Elsewhere it stops tofu, so any value will do.
    is_tried: bool,
    /// Whether it has used a variable or a function.
    has_used_names: bool,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn run(names: &'a dyn Names, argument: &'a Argument, bound: Vec<(String, Value)>) -> Value {
        if let Some(known) = argument.constant.get() {
            return names.budget().nested(&argument.place, || Ok(known.clone())).unwrap_or_else(Value::Unknown);
        }
        let mut evaluation = Self { bound, ..Self::new(names, &argument.place) };
        let value = parsed(argument, names.budget()).map_or_else(Value::Unknown, |it| evaluation.value(it));
        if !evaluation.has_used_names && evaluation.fault.is_none() && value.partial().is_none() {
            argument.constant.get_or_init(|| value.clone());
        }
        value
    }

    /// Converts a variable's value to the type that `constraint` names.
    pub(crate) fn to_type(value: &Value, constraint: &Argument, budget: &Budget) -> Value {
        let place = &constraint.place;
        let evaluate = |default: &Expression| Evaluation::new(&Constants(budget), place).value(default);
        let convert = |constraint| Conversion::new(constraint, place, budget, &evaluate).apply(value, constraint);
        parsed(constraint, budget).map_or_else(Value::Unknown, convert)
    }

    fn new(names: &'a dyn Names, place: &'a Place) -> Self {
        Self { names, place, bound: Vec::new(), fault: None, is_tried: false, has_used_names: false }
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let names = self.names;
        names.budget().nested(self.place, || work(self))
    }

    fn value(&mut self, expression: &Expression) -> Value {
        let value = self.nested(|this| this.evaluate(expression)).unwrap_or_else(Value::Unknown);
        if let Some(partial) = value.partial()
            && self.fault.as_ref().is_none_or(|earlier| partial.is_error && !earlier.is_error)
        {
            self.fault = Some(partial.opaque());
        }
        value
    }

    /// Evaluates something whose failure does not fail the whole, and returns that failure too.
    fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Partial>) {
        let outer = self.fault.take();
        let result = work(self);
        (result, std::mem::replace(&mut self.fault, outer))
    }

    /// Like [`Self::aside`], where it matters whether the work fails.
    fn tried<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Partial>) {
        let was_tried = std::mem::replace(&mut self.is_tried, true);
        let result = self.aside(work);
        self.is_tried = was_tried;
        result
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

    fn number(&mut self, expression: &Expression) -> Result<Number, Partial> {
        match self.known(expression)? {
            text @ Value::String(_) => text.number().ok_or_else(|| Partial::inexact_number(self.place)),
            other => other.number().ok_or_else(|| self.wrong_type()),
        }
    }

    fn wrong_type(&self) -> Partial {
        Partial::error(self.place, "a value has the wrong type")
    }

    fn evaluate(&mut self, expression: &Expression) -> Outcome {
        self.has_used_names |=
            matches!(expression, Expression::Variable(_) | Expression::FuncCall(_) | Expression::Traversal(_));
        match expression {
            Expression::Null(_) => Ok(Value::Null),
            Expression::Bool(value) => Ok(Value::Bool(*value.value())),
            Expression::Number(number) => {
                let written = number.as_repr().and_then(|text| Number::parse(text));
                written.map(Value::Number).ok_or_else(|| Partial::inexact_number(self.place))
            }
            Expression::String(text) => Ok(text.value().as_str().into()),
            Expression::Array(items) => Ok(items.iter().map(|item| self.value(item)).collect()),
            Expression::Object(members) => self.object(members),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => Ok(self.value(&only.expr)),
                _ => self.template(template.iter()),
            },
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter()),
            Expression::Parenthesis(parenthesis) => Ok(self.value(parenthesis.inner())),
            Expression::Variable(name) => self.bound(name).map_or_else(|| self.names.variable(name, self.place), Ok),
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(operation) => self.unary(operation),
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(each) => self.for_expression(each),
        }
    }

    fn bound(&self, name: &str) -> Option<Value> {
        self.bound.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value.clone())
    }

    fn object(&mut self, members: &Object) -> Outcome {
        let member = |(key, value): (&ObjectKey, &hcl::edit::expr::ObjectValue)| {
            let name = match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(Expression::Null(_)) => "null".to_owned(),
                ObjectKey::Expression(key) => self.converted(key, Value::text)?,
            };
            Ok((name, self.value(value.expr())))
        };
        members.iter().map(member).collect()
    }

    fn conditional(&mut self, Conditional { cond_expr, true_expr, false_expr, .. }: &Conditional) -> Outcome {
        let (chosen, other) = match self.converted(cond_expr, Value::bool) {
            Ok(true) => (true_expr, false_expr),
            Ok(false) => (false_expr, true_expr),
            Err(condition) => {
                return Err(either(&condition, &self.aside(|this| [this.value(true_expr), this.value(false_expr)]).0));
            }
        };
        // The other result decides the type too, but it can only reject a string, not change it.
        let value = self.value(chosen);
        let is_settled = match value {
            Value::Unknown(_) | Value::Lazy(_) => true,
            Value::Null | Value::String(_) => !self.is_tried,
            _ => false,
        };
        if is_settled || other.is_null() {
            return Ok(value);
        }
        match self.tried(|this| this.value(other).opened()).0 {
            Value::Unknown(failed) if failed.is_error && has_no_type_on_failure(other) => Ok(value),
            Value::Unknown(_) if !self.is_tried && survives_any_type(&value) => Ok(value.typed(Typing::Uncertain)),
            other if self.is_tried && !surely_unify(&[value.clone(), other.clone()], self.place) => {
                Err(Partial::uncertain_type(self.place))
            }
            other => Ok(unify(&[value, other], self.place).swap_remove(0)),
        }
    }

    fn call(&mut self, call: &FuncCall) -> Outcome {
        let name = call.name.name.as_str();
        let is_built_in = call.name.namespace.iter().map(|part| part.as_str()).eq(["core"]);
        if !self.names.has_functions() || (call.name.is_namespaced() && !is_built_in) {
            return Err(functions::unsupported(name, self.place));
        }
        match (name, call.args.get(0)) {
            ("try" | "can", _) if !call.args.expand_final() => return self.attempt(call),
            (TEMPLATE_FUNCTION, Some(template @ Expression::HeredocTemplate(heredoc))) => {
                return Ok(match heredoc.template.iter().collect::<Vec<_>>()[..] {
                    // A lone interpolation keeps the type of its value.
                    [Element::Interpolation(only), Element::Literal(end)] if end.as_str() == TEMPLATE_END => {
                        self.value(&only.expr)
                    }
                    _ => without_suffix(self.value(template), TEMPLATE_END),
                });
            }
            _ => {}
        }
        let mut arguments = Vec::new();
        for argument in &call.args {
            match self.known(argument) {
                Ok(value) => arguments.push(value),
                Err(unknown) if name == "coalesce" && !self.is_tried => {
                    return collections::first_string(&arguments).ok_or(unknown);
                }
                Err(unknown) => return Err(unknown),
            }
        }
        if call.args.expand_final() {
            let last = arguments.pop().unwrap_or(Value::Null);
            for item in last.elements().ok_or_else(|| self.wrong_type())? {
                arguments.push(item.partial().map_or_else(|| Ok(item.clone().opened()), |it| Err(it.opaque()))?);
            }
        }
        if self.is_tried && collections::may_be_rejected(name, &arguments, self.place) {
            return Err(Partial::uncertain_type(self.place));
        }
        let own = self.names.call(name, &arguments, self.place);
        own.unwrap_or_else(|| functions::call(name, &arguments, self.place, self.names.budget()))
    }

    /// `try` or `can`.
    fn attempt(&mut self, call: &FuncCall) -> Outcome {
        let mut outcomes = call.args.iter().map(|argument| match self.tried(|this| this.value(argument)) {
            (Value::Unknown(partial), _) | (_, Some(partial)) => Err(partial),
            (value, None) => Ok(value),
        });
        let found = outcomes.find(|outcome| !matches!(outcome, Err(partial) if partial.is_error));
        match (call.name.name.as_str(), found) {
            // It may yet fail, so nothing is known of the text either.
            (_, Some(Err(unknown))) => Err(unknown.opaque()),
            ("can", found) => Ok(Value::Bool(found.is_some())),
            (_, found) => found.unwrap_or_else(|| Err(Partial::error(self.place, "every argument of `try` fails"))),
        }
    }

    fn traversal(&mut self, Traversal { expr, operators, .. }: &Traversal) -> Outcome {
        if let (Expression::Variable(variable), Some(TraversalOperator::GetAttr(name))) =
            (expr, operators.first().map(Decorated::value))
            && self.bound(variable).is_none()
            && let Some(start) = self.names.attribute(variable, name, self.place)
        {
            return self.traverse(start, &operators[1..]);
        }
        let start = self.value(expr);
        self.traverse(start, operators)
    }

    fn traverse(&mut self, mut value: Value, operators: &[Decorated<TraversalOperator>]) -> Outcome {
        for (position, operator) in operators.iter().enumerate() {
            self.names.budget().spend(1).ok_or_else(|| Budget::exceeded(self.place))?;
            let (key, is_written) = match operator.value() {
                TraversalOperator::GetAttr(name) => (name.as_str().to_owned(), true),
                TraversalOperator::LegacyIndex(index) => (index.value().to_string(), true),
                TraversalOperator::Index(index) => (self.converted(index, Value::text)?, false),
                TraversalOperator::FullSplat(_) if value.elements().is_some() => {
                    let rest = &operators[position + 1..];
                    if self.is_tried && !rest.is_empty() && value.children().next().is_none() {
                        // The type of an empty list may lack the attribute.
                        return Err(Partial::uncertain_type(self.place));
                    }
                    let each = |item: &Value| match self.nested(|this| this.traverse(item.clone(), rest))? {
                        Value::Unknown(failed) if failed.is_error => Err(failed),
                        found => Ok(found),
                    };
                    return Ok(value.children().map(each).collect::<Outcome>()?.typed(value.typing()));
                }
                _ => {
                    let unsupported = || Partial::unknown(self.place, "this splat expression is not supported");
                    return Err(value.partial().map_or_else(unsupported, Partial::opaque));
                }
            };
            // A computed key may be a secret.
            let shown = || if is_written { format!("`{}`", excerpt(&key)) } else { "an index or key".to_owned() };
            value = value.get(&key).ok_or_else(|| Partial::error(self.place, format!("{} is not defined", shown())))?;
        }
        Ok(value)
    }

    fn unary(&mut self, operation: &UnaryOp) -> Outcome {
        match operation.operator.value() {
            UnaryOperator::Not => Ok(Value::Bool(!self.converted(&operation.expr, Value::bool)?)),
            UnaryOperator::Neg => {
                let negated = self.number(&operation.expr)?.negated();
                negated.map(Value::Number).ok_or_else(|| Partial::inexact_number(self.place))
            }
        }
    }

    fn binary(&mut self, BinaryOp { lhs_expr, operator, rhs_expr, .. }: &BinaryOp) -> Outcome {
        let operator = *operator.value();
        Ok(Value::Bool(match operator {
            BinaryOperator::And | BinaryOperator::Or => {
                let decisive = operator == BinaryOperator::Or;
                match [lhs_expr, rhs_expr].map(|operand| self.converted(operand, Value::bool)) {
                    // Only newer versions of HCL ignore a failure of the other operand, which `try` would show.
                    [Err(it), _] | [_, Err(it)] if self.is_tried => return Err(Partial { is_error: false, ..it }),
                    [Ok(one), _] | [_, Ok(one)] if one == decisive => decisive,
                    [left, right] => left.and(right)?,
                }
            }
            BinaryOperator::Eq | BinaryOperator::NotEq => {
                let operands = [self.known(lhs_expr)?, self.known(rhs_expr)?];
                let cause = || operands.iter().find_map(Value::first_unknown).map(Partial::opaque);
                let is_equal = equals(&operands[0], &operands[1]);
                is_equal.ok_or_else(|| cause().unwrap_or_else(|| Partial::uncertain_type(self.place)))?
                    == (operator == BinaryOperator::Eq)
            }
            BinaryOperator::Less => self.number(lhs_expr)? < self.number(rhs_expr)?,
            BinaryOperator::LessEq => self.number(lhs_expr)? <= self.number(rhs_expr)?,
            BinaryOperator::Greater => self.number(lhs_expr)? > self.number(rhs_expr)?,
            BinaryOperator::GreaterEq => self.number(lhs_expr)? >= self.number(rhs_expr)?,
            _ => {
                let result = self.number(lhs_expr)?.calculate(operator, self.number(rhs_expr)?);
                return result.map(Value::Number).ok_or_else(|| Partial::inexact_number(self.place));
            }
        }))
    }
}

/// A reference or a call. A template that fails is still a string, and a splat is still a list.
fn has_no_type_on_failure(expression: &Expression) -> bool {
    let is_splat = |step: &Decorated<TraversalOperator>| {
        matches!(step.value(), TraversalOperator::FullSplat(_) | TraversalOperator::AttrSplat(_))
    };
    expression.is_func_call() || expression.as_traversal().is_some_and(|it| !it.operators.iter().any(is_splat))
}

fn parsed<'a>(argument: &'a Argument, budget: &Budget) -> Result<&'a Expression, Partial> {
    // The parser runs on top of the references that lead here, so its levels count too.
    let is_affordable = budget.spend(argument.cost()).filter(|()| budget.has_depth(argument.nesting()));
    is_affordable.ok_or_else(|| Budget::exceeded(&argument.place))?;
    let unsupported = "its expression is too long, or has syntax that is not supported";
    argument.expression().ok_or_else(|| Partial::unknown(&argument.place, unsupported))
}
