"""The stay law of the policies that leave an arm after a run of N failures, and their exact totals."""
