"""From checked rows and a Formulation to a fitted record, exactly or at low rank."""
