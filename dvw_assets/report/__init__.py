"""Result tables in, figures and pages out."""
