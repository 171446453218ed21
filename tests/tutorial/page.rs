//! Reads the commands of a page, and the output that it shows for each.

/// In the page's output, this stands for any text.
const ANY_TEXT: char = '…';

/// Marks an ID of which only the form can be checked.
const VARIES: &str = "    (yours will differ)";

/// One command, and the lines that the page shows below it.
#[derive(Debug)]
pub struct Step {
    pub command: String,
    output: String,
}

pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

pub fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in blocks(page, "console").concat().lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step {
                command: command.into(),
                output: String::new(),
            });
        } else {
            let step = steps.last_mut().expect("output follows a command");
            step.output += &format!("{line}\n");
        }
    }
    steps
}

impl Step {
    /// Such a command returns before its output is complete.
    pub fn starts_a_node(&self) -> bool {
        self.command.contains(" & ")
    }

    /// Whether the page shows this output.
    pub fn shows(&self, printed: &str) -> bool {
        let (shown, printed) = (self.output.trim_end(), printed.trim_end());
        match shown.strip_suffix(VARIES) {
            Some(example) => form(example) == form(printed),
            None => matches(shown, printed),
        }
    }
}

fn form(id: &str) -> String {
    id.replace(|letter: char| letter.is_ascii_hexdigit(), "0")
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(ANY_TEXT) else {
        return pattern == text;
    };
    let Some(text) = text.strip_prefix(start) else {
        return false;
    };
    (0..=text.len())
        .filter_map(|skipped| text.get(skipped..))
        .any(|tail| matches(rest, tail))
}
